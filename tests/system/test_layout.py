"""From fields to advice, and from advice to a program that still works."""
import html.parser
import json
import random
import re
import shlex
import shutil
from pathlib import Path

from harness import PerchTest, perch, perch_path, run, succeeded
from programs import REPOSITORY, build, run_tool, symbols
from structs import KEEP, Program, hot_addresses, random_program, write_csv

CONN = f"""struct conn {{
    int fd; /* the socket */
    char name[200];
    long state, opened;
    char peer[100];
    long bytes;
}};
{KEEP} long hot(struct conn *conn) {{ return conn->fd + conn->state + conn->bytes; }}
int main(void) {{ return 0; }}
"""
ONE_TO_A_LINE = CONN.replace("state, opened", "state;\n    long opened")

CLASSES = f"""#include <cstdio>
struct empty {{}};
struct base {{ virtual ~base() {{}} int id = 1; }};
namespace app {{
class session : public base, public empty {{
public:
    session() : hits(2), limit(hits + 1), misses(4) {{}}
    int hits;
    char name[200] = "name";
    long sum() const {{ return hits + limit + misses; }}
private:
    int limit;
    char log[200] = "";
    long misses;
}};
}}
{KEEP} long hot(app::session *session) {{ return session->sum(); }}
int main()
{{
    app::session s;
    std::printf("%ld %s %td", hot(&s), s.name, (char *)&s.hits - (char *)&s);
}}
"""


def fields_of(struct):
    return {field["name"]: field for field in struct["fields"]}


def weighted(struct):
    return {field["name"] for field in struct["fields"] if field["weight"]}


class AdviceTest(PerchTest):
    def test_the_example_computes_the_same_after_its_patch(self):
        shutil.copytree(REPOSITORY / "examples/flows", ".", dirs_exist_ok=True)
        run_tool("gcc", "-O2", "-g", "-o", "before", "flows.c")
        recording = self.record("--", "./before", 2)
        source = Path("flow.h").read_text()
        Path("advice.diff").write_text(recording.text("layout", "--patch"))
        self.assertEqual(Path("flow.h").read_text(), source)

        run_tool("patch", "-p1", "-i", "advice.diff")
        run_tool("gcc", "-O2", "-g", "-Wall", "-Werror", "-o", "after", "flows.c")
        self.assertEqual(run("./after", 2).stdout, recording.result.stdout)
        self.assertRegex(recording.result.stdout, "digest [0-9a-f]{16}")
        listing = run_tool("pahole", "-C", "flow", "after")
        offsets = [int(re.search(rf"\b{name};\s+/\*\s+(\d+)", listing)[1])
                   for name in ("next", "source", "source_port", "destination_port")]
        self.assertLess(max(offsets), 64)
        self.assert_fits_terminal(recording.text("layout"))

    def test_json(self):
        document = json.loads(succeeded(Program(CONN).layout("--json")).stdout)
        (conn,) = document["structs"]
        self.assertEqual((document["attributed"], document["event"]), (1, "dc-misses"))
        self.assertEqual((conn["name"], conn["size"], conn["weight"]), ("conn", 336, 300))
        self.assertEqual([[field[key] for key in ("name", "offset", "size", "weight")]
                          for field in conn["fields"]],
                         [["fd", 0, 4, 100], ["name", 4, 200, 0], ["state", 208, 8, 100],
                          ["opened", 216, 8, 0], ["peer", 224, 100, 0], ["bytes", 328, 8, 100]])
        self.assertCountEqual(conn["suggested_order"], fields_of(conn))
        self.assertCountEqual(conn["suggested_order"][:3], ["fd", "state", "bytes"])
        self.assertEqual((conn["lines_before"], conn["lines_after"]), (3, 1.25))
        self.assertEqual([(line["line"], line["weight"]) for line in conn["source_lines"]],
                         [(8, 300)])

    def test_a_patched_struct_is_already_good(self):
        program = Program(CONN)
        self.assertIn("designated_init", program.patch())
        write_csv(hot_addresses("program"))
        self.assertIn("already good", succeeded(program.layout()).stdout)
        self.assertEqual(succeeded(program.layout("--patch")).stdout, "")

    def test_predicted_offsets_are_the_compilers(self):
        names = [f"s{index}" for index in range(25)]
        for seed, compiler in enumerate(("gcc", "clang")):
            with self.subTest(compiler):
                program = Program(random_program(names, random.Random(seed)), compiler)
                structs = program.structs()
                program.patch(*(f"--struct={name}" for name in names))
                predicted = []
                for name in names:
                    struct = structs[name]
                    self.assertLessEqual(struct["size_after"], struct["size"])
                    self.assertNotIn("tail", struct["suggested_order"][:-1])
                    predicted.append(f"{name} sizeof {struct['size_after']}")
                    for label, field in fields_of(struct).items():
                        bit = field.get("bit_offset_after", 8 * field["offset_after"])
                        predicted.append(f"{name} {re.sub('union{|,.*', '', label)} {bit}")
                self.assertEqual(predicted, program.output().splitlines())
                advice = [structs[name]["advice"] for name in names]
                self.assertGreaterEqual(advice.count("reorder"), 22)

    def test_bases_and_vtables_are_shown_and_never_moved(self):
        for compiler in ("g++", "clang++"):
            with self.subTest(compiler):
                program = Program(CLASSES.replace("limit(hits + 1)", "limit(3)"), compiler)
                session = program.structs()["app::session"]
                self.assertCountEqual(session["suggested_order"][:2], ["base", "empty"])
                self.assertEqual(weighted(session), {"hits", "limit", "misses"})
                self.assertRegex(program.layout().stdout, r" base +base class\n")
                self.assertRegex(program.layout("--struct", "base").stdout, "vtable pointer")
                self.assertIn("-Wreorder", program.patch())
                self.assertEqual(program.output(),
                                 f"9 name {fields_of(session)['hits']['offset_after']}")

    def test_the_compiler_checks_in_the_warnings_find_what_breaks(self):
        refused = Program(CLASSES, "g++").layout("--patch", "--constraint=session::fixed(limit)=2")
        self.assert_error(refused, 1, "limit on line 12 .* a constructor")
        body = " : hits(2), limit(hits + 1), misses(4) {}"
        program = Program(CLASSES.replace(body, ";") + f"app::session::session(){body}", "g++")
        said = program.patch("--constraint", "session::fixed(limit)=2")
        with self.assertRaisesRegex(RuntimeError, "hits.* uninitialized"):
            program.build(*re.findall(r" (-W[\w=-]+)", said))

        program = Program(CONN + 'struct conn positional = {1, "name"};\n')
        said = program.patch("--struct", "conn")
        attribute = re.search(r"__attribute__\S+", said)[0]
        program.source.write_text(
            program.source.read_text().replace("struct", f"struct {attribute}", 1))
        with self.assertRaisesRegex(RuntimeError, "positional initialization"):
            program.build(*re.findall(r" (-W[\w=-]+)", said))

    def test_an_array_of_nested_structs_is_advised_on(self):
        source = CONN.replace("hot(struct conn *conn) {",
                              "hot(struct pool *p, long i) { struct conn *conn = &p->all[i];")
        source = source.replace("};", "};\nstruct pool { long count; struct conn all[8]; };")
        structs = Program(source).structs()
        self.assertEqual(weighted(structs["pool"]), {"all"})
        self.assertEqual(weighted(structs["conn"]), {"fd", "state", "bytes"})
        self.assertEqual(structs["conn"]["advice"], "reorder")

    def test_false_sharing(self):
        program = build("sharing.c")
        for mode, expected in (("shared", [{"produced", "consumed"}]), ("own", []), ("turns", [])):
            with self.subTest(mode):
                recording = self.record("--", program, mode)
                (queue,) = recording.json("layout", "--struct", "queue")["structs"]
                self.assertEqual([set(pair["fields"]) for pair in queue["false_sharing"]], expected)
                self.assertEqual(queue["suggested_order"][1], "name" if expected else "consumed")
                self.assertEqual("false sharing" in recording.text("layout"), bool(expected))

    def test_without_threads_volatile_fields_stay_apart(self):
        for declaration, advice in (
                ("#define T volatile long", "already good"),
                ("typedef volatile long T;", "already good"),
                ("typedef long T;", "reorder"),
                ("typedef long nonvolatile;\n#define T nonvolatile", "reorder")):
            with self.subTest(declaration):
                program = Program(f"""{declaration}
                    struct ring {{ T head; char gap[120]; T tail; }};
                    {KEEP} void hot(struct ring *r) {{ r->head++; r->tail++; }}
                    int main() {{}}""")
                self.assertEqual(program.structs()["ring"]["advice"], advice)
                if advice == "already good":
                    self.assertIn("false sharing could not be checked", program.layout().stdout)

    def test_an_index_that_fits_two_arrays_names_neither(self):
        for before, access, expected in (
                ("long lo[16]", "hi[n - 1]", None), ("char lo[8]", "hi[n - 1]", None),
                ("struct { long x, y[4]; } lo", "hi[n - 2]", None),
                ("long lo", "hi[n - 1]", "hi"), ("long lo[16]", "hi[n]", "hi"),
                ("long lo[16]", "lo[n + 1]", "lo"), ("long lo[2]", "lo[n]", "lo")):
            with self.subTest(before=before, access=access):
                program = Program(f"struct two {{ {before}; long hi[16]; }};\n{KEEP} long hot("
                                  f"struct two *t, long n) {{ return t->{access}; }}"
                                  "int main() {}")
                program.build("-O2")
                write_csv(hot_addresses("program"))
                if expected:
                    self.assertEqual(weighted(program.structs()["two"]), {expected})
                else:
                    self.assertEqual(program.structs(), {})
                    self.assertIn("end of one array", program.layout("--unattributed").stdout)

    def test_the_users_structs_come_before_the_librarys(self):
        program = Program(f"""#include <utility>
struct wrapper {{ long all[20]; }};
using entry = std::pair<long, wrapper>;
{KEEP} long hot_entry(volatile entry *e) {{
    return e->second.all[0] + e->second.all[1] + e->second.all[2] + e->second.all[3];
}}
{CONN}""", "g++")
        self.assertEqual(list(program.structs()), ["std::pair<long int, wrapper>", "conn"])
        self.assertRegex(program.layout().stdout, "(?s)struct conn.*std::pair.*system header")

    def test_an_abi_is_patched_only_by_name(self):
        header = "typedef struct _object { long count; } PyObject;\n"
        Path("uapi").mkdir()
        for caution, source, name in (
                ("packed", CONN.replace("struct", "struct __attribute__((packed))", 1), "main.c"),
                ("PyObject", header + CONN.replace("{", "{\n    PyObject head;", 1), "main.c"),
                ("marks a range", CONN.replace("long state", "char from[0]; long state"), "main.c"),
                ("kernel's interface", CONN, "uapi/main.c")):
            with self.subTest(caution):
                program = Program(source, name=name)
                self.assertIn(caution, program.structs()["conn"]["caution"])
                self.assert_error(program.layout("--patch"), 1, f"conn is not patched.*{caution}")
                self.assertIn(caution, program.patch("--struct", "conn"))

        program = Program(f"#include <sys/stat.h>\n{KEEP} long hot(struct stat *s) "
                          "{ return s->st_dev + s->st_ctime; }\nint main(void) { return 0; }")
        self.assert_error(program.layout("--patch"), 1, "stat is not patched.*system header")

    def test_a_struct_that_another_repeats_is_patched_only_by_name(self):
        for members, is_twin in (("int fd; char name[200]; long state;", True),
                                 ("int fd; char path[200]; long state, opened;", True),
                                 ("int fd; char name[200]; long opened, state;", False)):
            with self.subTest(members):
                program = Program(f"{CONN}typedef struct {{ {members} }} stub;\nstub idle;\n")
                if is_twin:
                    self.assert_error(program.layout("--patch"), 1, "3 fields where stub has them")
                self.assertEqual("stub" in program.patch("--struct", "conn"), is_twin)

    def test_a_positional_initialiser_stops_the_patch(self):
        Path("conn.h").write_text(CONN.partition(KEEP)[0] + "typedef struct conn conn_t;\n")
        program = Program('#include "conn.h"\n' + CONN[CONN.index(KEEP):])
        for definition, stops in (
                ("struct conn one = {1};", True),
                ('conn_t all[][1] = {[2] = {{1, "a"}}};', True),
                ('conn_t one; void f(void) { one = (conn_t){one.fd, "a"}; }', True),
                ("struct conn one = {0}, *all[] = {&one, 0};", False),
                ('conn_t all[] = {{.fd = 1, .name = "a"}, {.fd = 2}};', False)):
            with self.subTest(definition):
                Path("table.c").write_text(f'#include "conn.h"\n{definition}\n')
                program.compiler = "clang" if "[2]" in definition else "gcc"
                program.build("table.c")
                write_csv(hot_addresses("program"))
                if stops:
                    self.assert_error(program.layout("--patch"), 1, "by position, at table.c:2")
                else:
                    self.assertIn("+++ b/conn.h", succeeded(program.layout("--patch")).stdout)

    def test_a_memset_over_some_fields_stops_the_patch(self):
        for length, stops in (("sizeof(*c) - sizeof(int)", True), ("sizeof(conn_t) - 4", True),
                              ("offsetof(struct conn, peer)", True), ("sizeof(*c)", False),
                              ("sizeof(*other) - 1", False)):
            with self.subTest(length):
                program = Program(f"""#include <stddef.h>
#include <string.h>
{CONN}typedef struct conn conn_t;
void clear(conn_t *c, long *other) {{ memset(c, 0, {length}); }}""")
                if stops:
                    self.assert_error(program.layout("--patch"), 1, "as bytes, at main.c:13")
                else:
                    self.assertIn("Run the program's tests", " ".join(program.patch().split()))

    def test_sources_are_read_under_the_sysroot(self):
        Path("tree").mkdir()
        program = Program(ONE_TO_A_LINE, name="tree/conn.c")
        copy = Path(f"root{program.source.resolve()}")
        copy.parent.mkdir(parents=True)
        copy.write_text(ONE_TO_A_LINE + "struct conn one = {1};\n")
        Path("elsewhere").mkdir()

        def conn(*flags):
            result = run("env", "-C", "elsewhere", perch_path(), "layout", "--precise", "--json",
                         "--struct", "conn", *flags, "../program", "../address_info.csv")
            return json.loads(succeeded(result).stdout)["structs"][0]

        for flags in ((), ("--sysroot", "/"), ("--sysroot", ".")):
            found = conn(*flags)
            self.assertIsNone(found["caution"])
            self.assertIn("tree/conn.c", found["command"])
        found = conn("--sysroot", "../root")
        self.assertIn("by position, at conn.c:11", found["caution"])
        self.assertIsNone(found["command"])

    def test_a_librarys_public_header_is_an_abi(self):
        for folder, flags, expected in (("include", ["-shared"], True), ("include", [], False),
                                        ("include/internal", ["-shared"], False)):
            with self.subTest(folder=folder, flags=flags):
                binary = "conn.so" if flags else "conn"
                Path(folder).mkdir(exist_ok=True)
                Path(folder, "conn.c").write_text(CONN)
                run_tool("gcc", "-O1", "-g", *flags, "-o", binary, f"{folder}/conn.c")
                write_csv(hot_addresses(binary))
                text = succeeded(perch("layout", "--precise", binary, "address_info.csv")).stdout
                self.assertEqual("public header" in text, expected)

    def test_members_from_macros_or_under_if(self):
        macro = "#define REST char name[200]; long state, opened; char peer[100];\n"
        source = macro + re.sub(r"char name.*peer\[100\];", "REST", CONN, flags=re.S)
        for compiler in ("gcc", "clang"):
            program = Program(source, compiler)
            self.assert_error(program.layout("--patch"), 1, "line 4 is declared by a macro")
        program = Program(CONN.replace("{\n", "{\n#if 1\n", 1).replace("};", "#endif\n};"))
        self.assert_error(program.layout("--patch"), 1, "is under an #if")

    def test_a_source_that_has_changed_is_not_patched(self):
        program = Program(CONN)
        program.source.write_text(CONN.replace("    long state", "    int added;\n    long state"))
        self.assert_error(program.layout("--patch"), 1, "main.c: the source no longer matches")

    def test_crlf_and_an_awkward_file_name(self):
        program = Program(ONE_TO_A_LINE.replace("\n", "\r\n"), name="it's $(a) file.c")
        command = shlex.split(program.structs()["conn"]["command"])
        self.assertEqual(command[3:], ["-i", str(program.source), "--"])
        program = Program(CONN.replace("\n", "\r\n"), name=program.source.name)
        script = '"$0" layout --precise --patch program address_info.csv | patch -p1'
        succeeded(run("sh", "-c", script, perch_path()))
        lines = program.source.read_bytes().splitlines(keepends=True)
        self.assertEqual({line[-2:] for line in lines}, {b"\r\n"})
        self.assertIn(b"    long state;\r\n", lines)

    def test_the_printed_command_makes_the_same_order(self):
        program = Program(ONE_TO_A_LINE, name="a b.c")
        order = program.structs()["conn"]["suggested_order"]
        text = program.layout().stdout
        arguments = re.search(r"^clang-reorder-fields(.*? --)$", text, re.M | re.S)[1]
        tools = sorted(Path("/usr/bin").glob("clang-reorder-fields*"))
        if not tools:
            self.skipTest("clang-reorder-fields is not installed")
        run_tool("sh", "-c", f"{tools[0]}{arguments}")
        self.assertEqual(re.findall(r"(\w+)(?:\[\d+\])?;", program.source.read_text())[:6], order)

    def test_no_command_is_printed_that_would_do_harm(self):
        packed = ONE_TO_A_LINE.replace("struct", "struct __attribute__((packed))", 1)
        under_if = ONE_TO_A_LINE.replace("{\n", "{\n#if 1\n", 1).replace("};", "#endif\n};")
        for source, compiler, note in (
                (under_if, "gcc", "--patch cannot .* under an #if"),
                (CONN, "gcc", "clang-reorder-fields cannot: state shares its declaration"),
                (CLASSES.replace("hits + 1", "3"), "g++", "clang-reorder-fields cannot: .* access"),
                (packed, "gcc", None)):
            with self.subTest(note):
                program = Program(source, compiler)
                struct = next(iter(program.structs().values()))
                self.assertEqual((struct["advice"], struct["command"]), ("reorder", None))
                text = " ".join(program.layout("--html", "page.html").stdout.split())
                for output in (text, Path("page.html").read_text()):
                    self.assertNotIn("-fields-order", output)
                    self.assertRegex(output, note or "only if --struct names it")
                self.assertEqual("Add --patch" in text, program.layout("--patch").returncode == 0)

    def test_pragma_pack_keeps_its_alignment(self):
        for packing in (1, 2, 4):
            with self.subTest(packing):
                program = Program(f"""#include <stddef.h>
#include <stdio.h>
#pragma pack({packing})
struct conn {{ char fd; long a[25]; char state; long b[25]; long bytes; char end; }};
{KEEP} long hot(struct conn *conn) {{ return conn->fd + conn->state + conn->bytes; }}
int main(void) {{ printf("%zu %zu", sizeof(struct conn), offsetof(struct conn, b)); }}""")
                conn = program.structs("--struct", "conn")["conn"]
                program.patch("--struct", "conn")
                self.assertEqual(program.output(),
                                 f"{conn['size_after']} {fields_of(conn)['b']['offset_after']}")

    def test_memory_outside_structs_is_named(self):
        program = Program(f"""struct table {{ long size; struct entry **buckets; }};
short weights[256], *counts;
{KEEP} void *hot_bucket(struct table *table, long i) {{ return table->buckets[i]; }}
{KEEP} short hot_weight(long i) {{ return weights[i]; }}
{KEEP} short hot_count(long i) {{ return counts[i]; }}
{KEEP} float hot_first(float *values) {{ return *values; }}
int main(void) {{ return 0; }}""")
        document = json.loads(program.layout("--json").stdout)
        self.assertCountEqual(
            [(each["type"], each["origin"], each["name"]) for each in document["other_memory"]],
            [("struct entry *", "field", "table.buckets"), ("short int", "global", "weights"),
             ("short int *", "global", "counts"), ("short int", "global_pointer", "counts"),
             ("float", "variable", "values")])
        self.assertEqual((document["attributed"], document["outside_structs"]), (0.167, 0.833))
        text = program.layout("--html", "page.html").stdout
        for output in (text, Path("page.html").read_text()):
            self.assertIn("struct entry * behind table.buckets", output)
            self.assertIn("float behind values in hot_first", output)

    def test_the_page_is_whole_and_names_stay_text(self):
        name = "<img src=x onerror='a'>&.c"
        succeeded(Program(CONN, name=name).layout("--html", "page.html"))
        tags, texts, parser = [], [], html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
        parser.handle_data = texts.append
        parser.feed(Path("page.html").read_text())
        self.assertFalse({"img", "script", "link", "src", "onerror"} & set(tags))
        self.assertIn(f"{name}:8", texts)
        self.assertIn("Suggested", texts)
        self.assertNotRegex(Path("page.html").read_text(), r"https?:|url\(|@import")

    def test_unattributed_addresses_have_reasons(self):
        raw = 'void hot_raw(long at) { asm volatile("incl (%0)" :: "r"(at)); }'
        program = Program(f"{CONN}{KEEP} {raw}")
        document = json.loads(program.layout("--json", "--unattributed").stdout)
        (spot,) = document["unattributed"]
        self.assertEqual((int(spot["address"], 16), spot["function"], spot["weight"]),
                         (symbols("program")["hot_raw"], "hot_raw", 100))
        self.assertEqual(document["attributed"], 0.75)
        self.assertIn(spot["reason"], program.layout("--unattributed").stdout)

    def test_the_event_is_misses_then_cpu(self):
        program = build("sharing.c")
        for events, flags, expected in (
                (("page-faults", "cpu"), (), "cpu"),
                (("cpu", "task-clock,label=dc-misses"), (), "dc-misses"),
                (("cpu", "task-clock,label=dc-misses"), ("--event", "cpu"), "cpu")):
            recording = self.record("-e", events[0], "-e", events[1], "--", program, "own")
            self.assertEqual(recording.json("layout", *flags)["event"], expected)


class KernelTest(PerchTest):
    def test_a_csv_has_run_time_addresses(self):
        Path("kernel.c").write_text(CONN + "void _text(void) {}\n")
        Path("module.c").write_text(CONN.replace("conn", "disk"))
        Path("root/boot").mkdir(parents=True)
        run_tool("gcc", "-O1", "-g", "-no-pie", "-o", "root/boot/vmlinux", "kernel.c")
        run_tool("gcc", "-O1", "-g", "-c", "-o", "root/disk.ko", "module.c")
        text, module = 0xffffffff9a000000, 0xffffffffc0123000
        slide = text - symbols("root/boot/vmlinux")["_text"]
        write_csv([each + slide for each in hot_addresses("root/boot/vmlinux")]
                  + [each + module for each in hot_addresses("root/disk.ko")])
        command = ("layout", "--kernel", "--precise", "--json", "--sysroot", "root",
                   "/boot/vmlinux", "address_info.csv")

        self.assert_error(perch(*command), 1, "not in the code of /boot/vmlinux")
        result = perch(*command, f"--load-address={text:x}", f"--load-address=/disk.ko={module:#x}")
        structs = json.loads(succeeded(result).stdout)["structs"]
        self.assertEqual({each["name"]: weighted(each) for each in structs},
                         dict.fromkeys(("conn", "disk"), {"fd", "state", "bytes"}))


class ErrorTest(PerchTest):
    def assert_advice(self, result, status, cause, hint):
        self.assert_error(result, status, cause)
        self.assertRegex(result.stderr.splitlines()[1], hint)

    def test_no_debug_information(self):
        program = Program(CONN)
        program.build("-g0")
        self.assert_advice(program.layout(), 1, "program has no debug information", "-g")
        recording = self.record("--", build("sharing.c", "-g0"), "own")
        self.assert_advice(perch("layout", "-i", recording.path), 1,
                           "sharing has no debug information", "-g")

    def test_a_source_without_addresses(self):
        Path("folded").write_text("main;work 5\nmain;read;vfs_read_[k] 5\n")
        for flags in ([], ["--kernel"]):
            self.assert_advice(perch("layout", "-i", "folded", *flags), 1, "no sample",
                               "needs addresses")

    def test_another_build(self):
        shutil.copy(build("sharing.c"), "program")
        recording = self.record("--", "./program", "own")
        Path("saved").mkdir()
        Path("program").rename("saved/program")
        Program(CONN)
        self.assert_advice(perch("layout", "-i", recording.path), 1,
                           "program has been replaced by another build", "--debug-dir")
        structs = recording.json("layout", "--debug-dir", "saved")["structs"]
        self.assertEqual(structs[0]["name"], "queue")

    def test_a_struct_with_few_samples_does_not_hide_a_lost_build(self):
        Path("library.c").write_text(CONN.replace("int main(void) { return 0; }", """
            #include <sys/mman.h>
            static void *fresh(void)
            { return mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
            long once(void) { return hot(fresh()); }
            char *page(int own) { char *p = fresh(); return p + (own ? 0 : *p); }"""))
        # A burst of faults overflows the ring, so the one in conn comes first and the rest slowly.
        Path("user.c").write_text("""#include <unistd.h>
            long once(void); char *page(int);
            int main(void)
            {
                once();
                for (int i = 0; i < 600; i++, usleep(500)) *(volatile char *)page(i % 3);
            }""")
        run_tool("gcc", "-O1", "-g", "-shared", "-fPIC", "-o", "library.so", "library.c")
        run_tool("gcc", "-O1", "-g", "-o", "program", "user.c", "./library.so")
        recording = self.record("-e", "page-faults,sample_rate=1", "--", "./program")
        self.assertIn("conn", [each["name"] for each in recording.json("layout")["structs"]])
        Program(CONN)
        self.assert_error(perch("layout", "-i", recording.path), 1, "replaced by another build")

    def test_constraints(self):
        program = Program(CONN)
        for constraints, status, cause, hint in (
                (["conn::fixed(fd)=0", "conn::fixed(name)=0"], 1,
                 "fd must be at index 0", "remove"),
                (["conn::group(fd-name)=1", "conn::fixed(fd)=0", "conn::fixed(name)=2"], 1,
                 "no order of conn meets", "remove"),
                (["conn::fixed(stat)=0"], 1, "no field 'stat'", "did you mean 'state'"),
                (["con::fixed(fd)=0"], 1, "no struct called 'con'", "did you mean 'conn'"),
                (["conn::fixed(fd)"], 2, "expected", "S::fixed")):
            with self.subTest(cause):
                result = program.layout(*(f"--constraint={each}" for each in constraints))
                self.assert_advice(result, status, cause, hint)
        order = program.structs("--constraint", "conn::fixed(peer)=0")["conn"]["suggested_order"]
        self.assertEqual(order[0], "peer")

    def test_csv(self):
        program = Program(CONN)
        self.assert_advice(program.layout("--event", "cycles"), 1, "no event 'cycles'", "dc-misses")
        self.assert_advice(program.layout("--pid", "1"), 2, "CSV cannot be", "extracted")
        self.assert_advice(perch("layout", "address_info.csv", "program"), 1,
                           "not a CSV", "binary first")
        for text, cause, hint in (
                ("10,a=1\n20,a=x\n", "address_info.csv: line 2: 'x'", "a row looks like"),
                ("", "no samples", "extract"),
                ("7f0000001000,a=1\n", "not in the code of program", "build")):
            Path("address_info.csv").write_text(text)
            self.assert_advice(program.layout(), 1, cause, hint)
