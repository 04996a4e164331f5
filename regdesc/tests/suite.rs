//! Descriptions, sound and faulty, as a user would write them.

use regdesc::{BUILTIN, Error, Source};

fn extend(text: &str) -> Result<String, Error> {
    regdesc::extend(&[Source { name: "mine.ron", text }])
}

/// Asserts that `entry`, as the third line of a file, is refused at the start of `culprit`.
#[track_caller]
fn assert_fault(entry: &str, culprit: &str, message: &str) {
    for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let error = extend(&[&format!("{start}("), "version: 1,", entry, ")"].join(line_end)).unwrap_err();
        assert!(error.message.contains(message), "{error}");
        let column = entry.rfind(culprit).unwrap() + 1;
        assert_eq!((error.file.as_str(), error.line, error.column), ("mine.ron", 3, column), "{error}");
        assert_eq!(error.excerpt, entry);
    }
}

#[test]
fn overlaps_are_refused() {
    assert_fault(r#"specials: [(name: "NEW", asm: "new", at: 3)]"#, "NEW", "`NEW` overlaps `EXEC`");
    assert_fault(r#"masks: [(name: "M", members: ["v[0:7]", "v[7:9]"])]"#, "v[7:9]", "overlaps");
    assert_fault(
        r#"classes: [(name: "C", bits: [32], members: ["SGPR_32", "s[4:5]"])]"#,
        "s[4:5]",
        "overlaps",
    );
}

#[test]
fn bad_alignments_are_refused() {
    assert_fault(
        r#"classes: [(name: "New", bits: [64], members: ["v[*]"], align: 3)]"#,
        "New",
        "bad alignment 3",
    );
    assert_fault(r#"classes: [(name: "New", bits: [128], members: ["s[2:9]"])]"#, "s[2:9]", "multiple of 4");
    assert_fault(r#"specials: [(name: "NEW", asm: "new", at: 57, dwords: 2)]"#, "NEW", "multiple of 2");
}

#[test]
fn unknown_names_are_refused() {
    assert_fault(r#"processors: [(name: "new", features: ["-warp"])]"#, "warp", "unknown feature `warp`");
    assert_fault(r#"numbers: [(name: "max_waves", values: [("vopd !warp", 4)])]"#, "warp", "unknown feature");
    assert_fault(r#"numbers: [(name: "most_waves", values: [])]"#, "most_waves", "unknown number");
    assert_fault(r#"processors: [(name: "new", like: "gfx1")]"#, "gfx1", "unknown processor");
    assert_fault(r#"classes: [(name: "C", bits: [32], members: ["VGPR32"])]"#, "VGPR32", "unknown class");
    assert_fault(r#"masks: [(name: "M", members: ["w[0:1]"])]"#, "w[0:1]", "unknown register file");
    assert_fault(
        r#"conventions: [(names: ["amdgpu_ps"], saves: "a", call: "b")]"#,
        "amdgpu_ps",
        "no callable",
    );
}

#[test]
fn duplicates_are_refused() {
    assert_fault(r#"features: ["vopd"]"#, "vopd", "duplicate feature");
    assert_fault(r#"processors: [(name: "new", aliases: ["tahiti"])]"#, "tahiti", "duplicate processor");
    assert_fault(r#"classes: [(name: "vgpr_{bits}", bits: [32], members: [])]"#, "vgpr_", "duplicate class");
    assert_fault(r#"masks: [(name: "CSR_AMDGPU", members: [])]"#, "CSR", "duplicate mask");
    assert_fault(r#"files: [(name: "ttmp", count: 8, tuples: [])]"#, "ttmp", "duplicate register file");
}

#[test]
fn cycles_are_refused() {
    assert_fault(r#"features: ["x", "y"], implies: [("x", ["y"]), ("y", ["x"])]"#, "x", "cycle: x -> y -> x");
    assert_fault(
        r#"processors: [(name: "x", like: "y"), (name: "y", like: "x")]"#,
        "x",
        "cycle: x -> y -> x",
    );
    assert_fault(r#"classes: [(name: "X", bits: [32], members: ["X"])]"#, "X", "cycle: X -> X");
    assert_fault(r#"masks: [(name: "X", members: ["X"])]"#, "X", "cycle: X -> X");
}

#[test]
fn impossible_numbers_are_refused() {
    assert_fault(r#"numbers: [(name: "vgpr_granule", values: [("vopd", 0)])]"#, "vopd", "from 1 to 128");
    assert_fault(r#"sgpr_occupancy: [("vopd", [(64, 4), (32, 8)])]"#, "vopd", "more SGPRs and fewer waves");
    assert_fault(r#"masks: [(name: "M", members: ["a[0:256]"])]"#, "a[0", "past the file's 256");
    assert_fault(r#"masks: [(name: "M", members: ["a[4:3]"])]"#, "a[4", "ends before it starts");
    assert_fault(r#"classes: [(name: "New", bits: [48], members: [])]"#, "New", "not 48");
    assert_fault(r#"classes: [(name: "C", bits: [64], members: ["M0"])]"#, "M0", "width of 64 bits");
    assert_fault(
        r#"classes: [(name: "C", bits: [32], members: ["v[0:3]", "v[9:9]"])]"#,
        "v[9",
        "evenly spaced",
    );
}

#[test]
fn syntax_errors_have_their_line() {
    let error = extend("(\n version: 1,\n procesors: [],\n)").unwrap_err();
    assert!(error.line == 3 && error.message.contains("procesors"), "{error}");
    assert_eq!(extend("(\n version: 1,\n features: [\"a\" \"b\"],\n)").unwrap_err().line, 3);
    assert_eq!(extend("").unwrap_err().line, 1);
}

#[test]
fn the_version_is_checked_before_anything_else() {
    let error = extend("(\n gadgets: [Big],\n version: 2,\n)").unwrap_err();
    assert!(error.line == 3 && error.message.contains("version 2 is not supported"), "{error}");
    assert!(extend("(features: [])").unwrap_err().message.contains("version"));
}

#[test]
fn a_fault_in_a_complete_description_names_its_file() {
    let text = BUILTIN[3].text.replacen("align: 4", "align: 5", 1);
    let mut sources = BUILTIN;
    sources[3].text = &text;
    let error = regdesc::generate(&sources).unwrap_err();
    assert!(error.file.ends_with("registers.ron") && error.excerpt == r#"name: "s","#, "{error}");
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    let texts =
        BUILTIN.map(|source| format!("\u{feff}{}", source.text.lines().collect::<Vec<_>>().join("\r\n")));
    let windows: Vec<_> =
        BUILTIN.iter().zip(&texts).map(|(source, text)| Source { text, ..*source }).collect();
    assert!(regdesc::generate(&windows).unwrap() == regdesc::generate(&BUILTIN).unwrap());
}

#[test]
fn a_new_processor_shares_the_built_in_classes() {
    let code = extend(r#"(version: 1, processors: [(name: "new", like: "gfx942")])"#).unwrap();
    assert!(code.contains("BUILTIN_REGISTERS") && !code.contains("class("));
}
