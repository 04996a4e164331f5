//! Opens the page of `amdgpu-lower explain` in headless Chromium, and uses it.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cases::filter;
use crate::tool;

const CASE: &str = "xtask/cases/divergent-loop-spill.gfx1100.ll";
/// The function gets this name, which would run as a script if it were taken for markup.
const NAME: &str = "</script><img src=x onerror=document.title='broken'>";

pub fn page(root: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let llvm_ir = std::fs::read_to_string(root.join(CASE))?;
    let name = llvm_ir
        .lines()
        .find_map(|line| line.strip_prefix("define")?.split(['@', '(']).nth(1))
        .context("no function")?;
    let llvm_ir = llvm_ir.replace(&format!("@{name}("), &format!("@\"{NAME}\"("));
    let mut explain = Command::new(tool::build(root, "dev")?);
    let html = String::from_utf8(filter(
        explain.args(["explain", "-", "--mcpu=gfx1100", "--html"]),
        llvm_ir.as_bytes(),
    )?)?;
    let path = folder.path().join("report.html");
    let test = format!(
        "<script>const NAME = {};\n{}</script></body>",
        format!("{NAME:?}").replace('<', "\\u003c"),
        include_str!("page_test.js")
    );
    std::fs::write(&path, html.replace("</body>", &test))?;

    let mut browser = Command::new(std::env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into()));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--window-size=1400,900", "--dump-dom"]);
    // Chromium won't start its sandbox as root.
    #[cfg(unix)]
    browser.args((std::os::unix::fs::MetadataExt::uid(&path.metadata()?) == 0).then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", folder.path().join("profile").display())).arg(&path);
    let document = String::from_utf8(filter(&mut browser, &[])?)?;
    let verdict = document.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let (verdict, _) = verdict.context("the test script didn't run")?;
    ensure!(verdict.starts_with("passed"), "{verdict}");
    Ok(format!("in Chromium, the page {verdict}"))
}
