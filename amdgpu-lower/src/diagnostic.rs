//! Errors as a person sees them: the cause, the file and line, and the text there.

use amdgpu_passes::mir::Source;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::io::Write;

/// An error of the library, with the text that its offset refers to.
#[derive(Debug)]
pub struct Diagnostic {
    pub error: amdgpu_passes::Error,
    /// What to call the text.
    pub name: String,
    pub source: Source,
}

impl std::error::Error for Diagnostic {}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.error.offset {
            Some(offset) => write!(f, "{}:{}: {}", self.name, self.source.line_number(offset), self.error),
            None => write!(f, "{}: {}", self.name, self.error),
        }
    }
}

impl Diagnostic {
    fn group(&self, offset: usize) -> Group<'_> {
        let text = self.source.text();
        let offset = text.floor_char_boundary(offset);
        let start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        let column = (offset - start).min(line.len());
        let token = line[column..].split([' ', ',']).next().unwrap_or_default();
        let snippet = Snippet::source(line)
            .path(&self.name)
            .line_start(self.source.line_number(offset))
            .annotation(AnnotationKind::Primary.span(column..column + token.len()));
        let note = self
            .error
            .function
            .iter()
            .map(|name| Level::NOTE.message(format!("in function `{}`", name.escape_debug())));
        Level::ERROR.primary_title(&self.error.message).element(snippet).elements(note)
    }
}

pub fn set_color(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
}

/// Prints `error` to standard error.
pub fn print(error: &anyhow::Error) {
    let placed = error.downcast_ref::<Diagnostic>().and_then(|found| Some(found.group(found.error.offset?)));
    let group = placed.unwrap_or_else(|| Group::with_title(Level::ERROR.primary_title(format!("{error:#}"))));
    // There is nowhere to report a failure to report.
    _ = writeln!(anstream::stderr(), "{}", Renderer::styled().render(&[group]));
}
