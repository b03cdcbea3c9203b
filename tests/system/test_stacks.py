"""Stacks that are hard to walk come out exactly as the source has them."""
import machine
from harness import CHAIN, LIBC, MAIN, TRUNCATED, VDSO, PerchTest, each_engine, under
from programs import build, symbols

NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def recursion_chain(depth):
    return (*MAIN, *["descend"] * depth, "bottom")


class SizeTest(PerchTest):
    @each_engine
    def test_2000_frames(self):
        samples = self.record("--", build("recursion.c"), 2000, 300, rate=300).samples
        self.assert_chain(samples, recursion_chain(2000), at_least=30, beyond_perf=True)

    @each_engine
    def test_stack_of_40_kib(self):
        samples = self.record("--", build("recursion.c"), 500, 1000, rate=300).samples
        # The perf engine may take a few samples to learn how much to copy.
        self.assert_chain(samples, recursion_chain(500), beyond_perf=True)
        self.assert_chain(samples[len(samples) // 2:], recursion_chain(500))

    @each_engine
    def test_more_frames_than_the_limit_are_truncated_and_counted(self):
        recording = self.record("--", build("recursion.c"), 5000, 300, rate=100)
        deepest = under("bottom", recording.samples)
        self.assertGreater(len(deepest), 10)
        for sample in deepest:
            self.assertEqual(sample.chain[:2], (TRUNCATED, "descend"))
            self.assertLessEqual(len(sample.user), 4096)
        truncated = sum(sample.truncated for sample in recording.samples)
        self.assertEqual(recording.info["truncated"], truncated)
        self.assertRegex(recording.text("report"), rf"\b{truncated}\b.*truncated")

    @each_engine
    def test_large_untouched_frame(self):
        for kib in (24, 128):
            with self.subTest(kib=kib):
                samples = self.record("--", build("big_frame.c"), kib, 200).samples
                self.assert_chain(samples, (*MAIN, "big_frame", "beyond_hole"), beyond_perf=True)


class SignalTest(PerchTest):
    CHAIN = (*MAIN, "interrupted", LIBC, "handler", "in_handler")

    @each_engine
    def test_handler(self):
        samples = self.record("--", build("signal_handler.c"), "same-stack").samples
        self.assert_chain(samples, self.CHAIN)

    @each_engine
    def test_handler_on_sigaltstack(self):
        samples = self.record("--", build("signal_handler.c"), "altstack").samples
        self.assert_chain(samples, self.CHAIN, beyond_perf=True)


class FrameTest(PerchTest):
    @each_engine
    def test_vdso_plt_prologue_and_epilogue(self):
        samples = self.record("--", build("thin_calls.c", "-fno-builtin")).samples
        in_vdso = under("calls_vdso", samples)
        self.assert_chain(in_vdso, (*MAIN, "calls_vdso", LIBC, VDSO))
        self.assert_chain(samples, (*MAIN, "calls_plt", "labs@plt"), at_least=5)
        self.assert_chain(samples, (*MAIN, "calls_prologue", "saves_registers"))
        addresses = {sample.user[-1]["address"] for sample in under("saves_registers", samples)}
        self.assertGreaterEqual(len(addresses), 3)
        # A walk that failed at once would hold none of the names above.
        self.assertLess(sum(sample.truncated for sample in samples), len(samples) / 200)

    @each_engine
    def test_alloca_realignment_cold_part_and_final_call(self):
        program = build("odd_frames.c", "-fno-toplevel-reorder", "-falign-functions=1")
        samples = self.record("--", program).samples
        self.assert_chain(samples, (*MAIN, "uses_alloca", "under_alloca"))
        self.assert_chain(samples, (*MAIN, "realigns", "under_realigned"))
        self.assert_chain(samples, (*MAIN, "has_cold_part", "under_cold_part"))
        self.assert_chain(samples, (*MAIN, "ends_in_call", "never_returns"))

        address = symbols(program)
        self.assertIn("has_cold_part.cold", address)
        caller = under("never_returns", samples)[0].user[len(MAIN)]
        self.assertEqual(int(caller["address"], 16), address["follows"])

    @each_engine
    def test_debug_frame_alone(self):
        program = build("chain.c", *NO_EH_FRAME)
        self.assert_chain(self.record("--", program, 200).samples, CHAIN)

    @each_engine
    def test_frame_pointers_alone(self):
        program = build("chain.c", *NO_EH_FRAME, "-g0", "-fno-omit-frame-pointer")
        samples = self.record("--", program, 200).samples
        self.assert_chain([sample for sample in samples if sample.chain[-1:] == ("inner",)], CHAIN)

    @each_engine
    def test_kernel_frames_sit_on_the_user_stack(self):
        machine.need_root()
        recording = self.record("--", build("in_kernel.c"), 300)
        self.assertTrue(recording.info["kernel"])
        reading = [sample for sample in recording.samples if "vfs_read_[k]" in sample.stack]
        self.assert_chain(reading, (*MAIN, "read_zeros"), at_least=200)
        for sample in under("read_zeros", reading):
            self.assertEqual(sample.chain[-2:], ("read_zeros", LIBC))
            self.assertRegex(sample.kernel[0]["name"], r"^entry_SYSCALL_64")

    @each_engine
    def test_fiber(self):
        samples = self.record("--", build("fiber.c")).samples
        # makecontext() makes the entry return to a stub in libc, which may be shown as the root.
        for sample in under("in_fiber", samples):
            if sample.chain[0] == LIBC:
                sample.chain = sample.chain[1:]
        self.assert_chain(samples, ("fiber_entry", "in_fiber"))
        self.assert_chain(samples, (*MAIN, "after_fiber"))
