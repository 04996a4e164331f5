//! `amdgpu-lower regs`.

use std::process::{Command, Output};

fn regs(arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_amdgpu-lower"))
        .arg("regs")
        .args(arguments.split_whitespace())
        .output()
        .unwrap()
}

fn has_row(text: &[u8], row: &str) -> bool {
    String::from_utf8_lossy(text).lines().any(|line| line.split_whitespace().eq(row.split(' ')))
}

#[test]
fn shows_files_and_occupancy_steps() {
    let text = regs("--mcpu gfx942").stdout;
    assert!(has_row(&text, "AGPR 256 256 2n 2n 224") && has_row(&text, "5 96 102 13107"));
    assert!(has_row(&regs("--mcpu gfx1100 --mattr -cumode,+wavefrontsize64").stdout, "16 48 106 8192"));
    assert!(has_row(&regs("--mcpu gfx1100").stdout, "9 168 106 26214"));
    assert!(has_row(&regs("").stdout, "gfx12-generic"));
}

#[test]
fn json_has_llvms_names_and_numbers() {
    let json = String::from_utf8(regs("--mcpu gfx1100 --json").stdout).unwrap();
    for entry in [
        r#""subreg_indices":[{"name":"hi16","offset":16,"size":16,"lane_mask":1}"#,
        r#"{"name":"M0","encoding":0,"processor_encoding":125,"dwarf":-1,"base_class":"SReg_32"}"#,
        r#""classes":[{"name":"SCC_CLASS","bits":1,"ts_flags":17,"allocatable":false,"subclasses":["VReg_1"],"members":["SCC"]}"#,
        r#""reg_masks":{"AMDGPU_AllAGPRs":["AGPR0_LO16","#,
    ] {
        assert!(json.contains(entry), "{entry}");
    }
}

#[test]
fn unknown_names_are_errors() {
    for (arguments, message) in [
        ("--mcpu gfx943", "unknown processor `gfx943`"),
        ("--mcpu gfx942 --mattr +warp", "unknown feature `warp`"),
    ] {
        let output = regs(arguments);
        assert!(output.status.code() == Some(1) && output.stdout.is_empty());
        assert!(String::from_utf8_lossy(&output.stderr).contains(message));
    }
}
