//! The main command, run as a user runs it. No test needs LLVM.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use tempfile::TempDir;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/matmul.mir");

/// A folder with the example as `in.mir`.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(EXAMPLE, folder.path().join("in.mir")).unwrap();
    folder
}

fn command(folder: &TempDir, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_amdgpu-lower"));
    command.args(line.split(' ')).current_dir(folder.path()).stdin(Stdio::null());
    command.env_remove("AMDGPU_LOWER_LLC").env("NO_COLOR", "1");
    command
}

#[track_caller]
fn expect(output: Output, code: i32) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{err}");
    (out, err)
}

#[track_caller]
fn succeeds(folder: &TempDir, line: &str) -> String {
    expect(command(folder, line).output().unwrap(), 0).0
}

#[track_caller]
fn fails(folder: &TempDir, line: &str) -> String {
    expect(command(folder, line).output().unwrap(), 1).1
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn write(folder: &TempDir, name: &str, text: impl AsRef<[u8]>) {
    fs::write(folder.path().join(name), text).unwrap();
}

fn listing(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

#[test]
fn lowers_the_example_and_reports_on_it() {
    let folder = folder();
    for flags in ["", " --stop-after regalloc"] {
        let table = succeeds(&folder, &format!("in.mir -o out.mir --report report.json{flags}"));
        assert!(read(&folder, "out.mir").contains("noVRegs: true"));

        let report: serde_json::Value = serde_json::from_str(&read(&folder, "report.json")).unwrap();
        for stage in ["read", "lower", "check", "write"] {
            assert!(report["seconds"][stage].is_f64(), "{report}");
        }
        let function = &report["functions"][0];
        let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
        let (vgprs, occupancy) = (&function["registers"]["vgprs"], &function["occupancy"]);
        assert_eq!(
            [row[0], row[2], row[5], row[7]],
            ["matmul", &vgprs.to_string(), "0", &occupancy.to_string()]
        );
        // The tile of sums alone takes 64.
        assert!(function["peak_pressure"]["vgprs"].as_u64().unwrap() > 64);
    }
}

#[test]
fn a_pipe_carries_only_the_code() {
    let folder = folder();
    succeeds(&folder, "in.mir -o out.mir");
    let piped = command(&folder, "- -o -").stdin(fs::File::open(EXAMPLE).unwrap()).output().unwrap();
    let (code, table) = expect(piped, 0);
    assert_eq!(code, read(&folder, "out.mir"));
    assert!(table.starts_with("function"));
}

#[test]
fn a_failure_names_its_line_and_leaves_the_outputs_alone() {
    let folder = folder();
    let text = read(&folder, "in.mir");
    let line = 1 + text.lines().position(|line| line.contains("S_ENDPGM")).unwrap();
    let bad_inputs = [
        (
            text.replace("S_ENDPGM", "S_FINISH").into_bytes(),
            format!("bad.mir:{line}:5"),
            "unknown opcode `S_FINISH`",
        ),
        (text.trim_end_matches("...\n").into(), format!("bad.mir:{line}:"), "cut short"),
        (b"name: f\n\xff".into(), "bad.mir:2".into(), "UTF-8"),
        (Vec::new(), "bad.mir:1".into(), "empty"),
    ];
    write(&folder, "out.mir", "old code");
    write(&folder, "report.json", "old report");
    for (bytes, place, cause) in bad_inputs {
        write(&folder, "bad.mir", bytes);
        let message = fails(&folder, "bad.mir -o out.mir --report report.json");
        assert!(message.contains(&place) && message.contains(cause), "{message}");
    }
    assert!(fails(&folder, "in.mir -o out.mir --report missing/report.json").contains("can't write missing"));
    assert_eq!([read(&folder, "out.mir"), read(&folder, "report.json")], ["old code", "old report"]);
    assert_eq!(listing(folder.path()), ["bad.mir", "in.mir", "out.mir", "report.json"]);
}

#[test]
fn mir_of_another_stage_is_refused() {
    let folder = folder();
    succeeds(&folder, "in.mir --stop-after regalloc -o allocated.mir");
    let message = fails(&folder, "allocated.mir");
    assert!(message.contains("already allocated") && message.contains("allocated.mir:"), "{message}");

    let early = |line: &str| {
        let ir = "--- |\n  ; ModuleID = 'f.ll'\n  define void @f() { ret void }\n...\n";
        write(
            &folder,
            "early.gfx900.mir",
            format!("{ir}---\nname: f\nisSSA: true\nbody: |\n  {line}\n...\n"),
        );
        fails(&folder, "early.gfx900.mir")
    };
    assert!(early("%0:_(s32) = G_IMPLICIT_DEF").contains("before instruction selection"));
    assert!(early("%0:vgpr_32 = IMPLICIT_DEF").contains("still in SSA form"));
}

#[test]
fn a_huge_file_is_refused_unread() {
    let folder = folder();
    fs::File::create(folder.path().join("huge.mir")).unwrap().set_len((1 << 30) + 1).unwrap();
    assert!(fails(&folder, "huge.mir").contains("larger than the limit of 1024 MiB"));
}

#[test]
fn the_processor_comes_from_the_function_then_the_option_then_the_name() {
    let folder = folder();
    write(&folder, "bare.mir", "S_ENDPGM 0");
    write(&folder, "bare.gfx908.mir", "S_ENDPGM 0");
    assert!(fails(&folder, "bare.mir").contains("--mcpu"));
    assert!(fails(&folder, "bare.mir --mcpu gfx1100 --mattr +warp-drive").contains("warp-drive"));
    let lines = [
        ("in.mir --mcpu gfx900", "gfx942"),
        ("bare.gfx908.mir --mcpu gfx900", "gfx900"),
        ("bare.gfx908.mir", "gfx908"),
    ];
    for (line, cpu) in lines {
        let text = succeeds(&folder, &format!("{line} --run-pass none -o -"));
        assert!(text.contains(&format!("\"target-cpu\"=\"{cpu}\"")), "{line}");
    }
}

#[test]
fn one_bad_file_among_many_fails_alone() {
    let folder = folder();
    fs::copy(EXAMPLE, folder.path().join("other.mir")).unwrap();
    write(&folder, "bad.mir", "name: f");
    assert!(
        fails(&folder, "in.mir bad.mir other.mir --run-pass none -o out").contains("1 of 3 files failed")
    );
    assert_eq!(listing(&folder.path().join("out")), ["in.lowered.mir", "other.lowered.mir"]);
    assert!(fails(&folder, "in.mir ./in.mir -o out").contains("two inputs would both be written"));
}

#[test]
fn the_control_options_reach_the_allocator() {
    let folder = folder();
    let occupancy = |table: String| table.split_whitespace().last().unwrap().parse::<u32>().unwrap();
    assert_eq!(occupancy(succeeds(&folder, "in.mir --occupancy 8")), 8);
    assert!(fails(&folder, "in.mir --occupancy 8 --deny spills").contains("spill"));
    assert_eq!(occupancy(succeeds(&folder, "in.mir --dynamic-lds 65536")), 1);

    write(&folder, "one.gfx900.mir", "%0:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0\nS_ENDPGM 0, implicit %0");
    assert!(succeeds(&folder, "one.gfx900.mir --pin f:%0=v9 -o -").contains("$vgpr9 = V_MBCNT"));
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let folder = folder();
    let lines = [
        "in.mir --pin 12=v4",
        "in.mir --hint %1=x9",
        "in.mir --run-pass dance",
        "in.mir --occupancy 0",
        "-q",
    ];
    for line in lines {
        expect(command(&folder, line).output().unwrap(), 2);
    }
    assert!(succeeds(&folder, "completions bash").contains("--dynamic-lds"));
}

#[test]
fn each_command_opens_its_help_with_its_own_summary() {
    let folder = folder();
    let help = succeeds(&folder, "-h");
    for name in ["explain", "check", "compare", "verify", "regs", "completions"] {
        let listed = help.lines().find_map(|line| line.strip_prefix(&format!("  {name} "))).unwrap();
        assert_eq!(succeeds(&folder, &format!("{name} -h")).lines().next(), Some(listed.trim()));
    }
}

#[cfg(unix)]
#[test]
fn a_link_and_a_device_are_written_through() {
    let folder = folder();
    write(&folder, "real.mir", "old");
    std::os::unix::fs::symlink("real.mir", folder.path().join("link.mir")).unwrap();
    succeeds(&folder, "in.mir --run-pass none -o link.mir");
    assert!(read(&folder, "real.mir").starts_with("--- |") && folder.path().join("link.mir").is_symlink());
    assert!(succeeds(&folder, "in.mir --run-pass none -o /dev/stdout").starts_with("--- |"));
}

#[cfg(unix)]
#[test]
fn llc_is_checked_and_its_errors_are_passed_on() {
    let folder = folder();
    write(&folder, "kernel.ll", "define void @f()");
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && echo \"LLVM version $VERSION\" && exit\necho '<stdin>:1:9: error: no body' >&2; exit 1";
    // Another process writes it, so that no other test's child inherits it open for writing.
    let install = Command::new("sh")
        .args(["-c", "echo \"$0\" > llc && chmod +x llc", script])
        .current_dir(&folder)
        .status();
    assert!(install.unwrap().success());

    let run = |version| {
        expect(command(&folder, "kernel.ll --llc ./llc -o k.s").env("VERSION", version).output().unwrap(), 1)
            .1
    };
    assert!(run("21.1.0").contains("./llc is from LLVM 21.1.0, and only LLVM 22"));
    assert!(run("22.1.8").contains("kernel.ll:1:9: error: no body"));
    let without = command(&folder, "kernel.ll").env("PATH", folder.path().join("nowhere")).output().unwrap();
    assert!(expect(without, 1).1.contains("install LLVM 22"));
    assert_eq!(listing(folder.path()), ["in.mir", "kernel.ll", "llc"]);
}

#[test]
fn check_exits_with_its_verdict() {
    let folder = folder();
    let run = |line, code| expect(command(&folder, line).output().unwrap(), code);
    for lower in ["in.mir -q -o out.mir --stop-after regalloc", "in.mir -q -o out.mir"] {
        run(lower, 0);
        assert_eq!(run("check in.mir out.mir", 0).0, "out.mir: proved 1 function\n");
    }
    let right = fs::read_to_string(folder.path().join("out.mir")).unwrap();
    let without = |opcode: &str| {
        let line = right.lines().find(|line| line.contains(opcode)).unwrap();
        fs::write(folder.path().join("bad.mir"), right.replacen(line, "", 1)).unwrap();
    };
    without("= V_LSHLREV_B32");
    let (_, message) = run("check in.mir bad.mir", 1);
    assert!(message.contains("wrong allocation, rule `") && message.contains("bad.mir:"), "{message}");
    without("GLOBAL_STORE");
    assert!(run("check in.mir bad.mir", 2).1.contains("can't match"));
    assert!(run("check in.mir absent.mir", 2).1.contains("can't read absent.mir"));
}

#[test]
fn verify_names_each_illegal_instruction_and_legalize_mends_it() {
    let folder = folder();
    let body = "%0:vgpr_32 = V_AND_B32_e64 $sgpr0, $sgpr1, implicit $exec
    %1:vgpr_32 = V_OR_B32_e64 1000, %0, implicit $exec";
    write(&folder, "bad.gfx900.mir", format!("name: f\nbody: |\n  bb.0:\n    {body}\n"));
    let errors = fails(&folder, "verify in.mir bad.gfx900.mir");
    for part in ["[ConstantBus]", "bad.gfx900.mir:4:", "[LiteralInVop3]", "bad.gfx900.mir:5:"] {
        assert!(errors.contains(part), "{errors}");
    }
    succeeds(&folder, "bad.gfx900.mir --run-pass legalize -o good.mir");
    assert_eq!(succeeds(&folder, "verify good.mir"), "good.mir: 0 of 4 instructions are illegal\n");
}

#[test]
fn explains_as_text_as_data_and_as_a_page() {
    let folder = folder();
    let text = succeeds(&folder, "explain in.mir");
    assert!(text.starts_with("matmul: ") && text.contains("Nothing spills to scratch memory."), "{text}");
    let data: serde_json::Value = serde_json::from_str(&succeeds(&folder, "explain in.mir --json")).unwrap();
    let peak = &data["functions"][0]["peaks"][0]["dwords"];
    assert!(text.contains(&format!("{peak} VGPRs are live at the peak")), "{text}");

    write(&folder, "<b>.mir", read(&folder, "in.mir"));
    succeeds(&folder, "explain <b>.mir -o report.html");
    let page = read(&folder, "report.html");
    assert!(page.starts_with("<!doctype html>") && page.contains("b>.mir") && !page.contains("<b>"));
    assert!(fails(&folder, "explain in.mir -o in.mir").contains("would be overwritten"));
}
