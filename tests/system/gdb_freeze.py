"""Runs inside gdb, on a stopped program: saves its backtrace in ./backtrace.json, replaces the
next instruction with a jump to itself, and lets it go. Every later sample has that very stack."""
import json

import gdb

addresses = []
frame = gdb.newest_frame()
while frame:
    if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
        addresses.append(frame.pc())
    frame = frame.older()

inferior = gdb.selected_inferior()
with open("backtrace.json", "w") as file:
    json.dump({"pid": inferior.pid, "addresses": addresses[::-1]}, file)

gdb.execute("delete")
inferior.write_memory(addresses[0], b"\xeb\xfe")
gdb.execute("detach")
