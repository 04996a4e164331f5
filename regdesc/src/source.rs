//! Description text, and errors that point into it.

/// The text of one description file.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The name that errors show, normally a path.
    pub name: &'a str,
    /// The RON text. It may start with a byte-order mark and end its lines with CRLF.
    pub text: &'a str,
}

/// A fault in a description, with its place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {message}\n{line:>5} | {excerpt}")]
pub struct Error {
    /// The [name](Source::name) of the file.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The character in the line, counted from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// The text of the line.
    pub excerpt: String,
}

impl<'a> Source<'a> {
    pub(crate) fn body(&self) -> &'a str {
        self.text.strip_prefix('\u{feff}').unwrap_or(self.text)
    }

    pub(crate) fn error(&self, line: usize, column: usize, message: String) -> Error {
        let excerpt = self.body().lines().nth(line.saturating_sub(1)).unwrap_or("").trim().to_owned();
        Error { file: self.name.to_owned(), line, column, message, excerpt }
    }

    /// The text before `piece`, if `piece` was borrowed from this source.
    fn before(&self, piece: &str) -> Option<&'a str> {
        self.body().get(..piece.as_ptr().addr().checked_sub(self.body().as_ptr().addr())?)
    }
}

/// A fault at a string of the description. The parser borrows its strings, so each one knows its place.
#[derive(Debug)]
pub(crate) struct Fault<'a> {
    at: &'a str,
    message: String,
}

pub(crate) type Checked<'a, T> = Result<T, Fault<'a>>;

impl<'a> Fault<'a> {
    pub(crate) fn new(at: &'a str, message: String) -> Self {
        Fault { at, message }
    }

    /// A fault that belongs to no entry is put at the start of the last source.
    pub(crate) fn locate(self, sources: &[Source<'_>]) -> Error {
        let found = sources.iter().find_map(|source| Some((source, source.before(self.at)?)));
        let nowhere = Source { name: "description", text: "" };
        let (source, before) = found.unwrap_or((sources.last().unwrap_or(&nowhere), ""));
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        source.error(before.matches('\n').count() + 1, column, self.message)
    }
}

/// Makes a [`Fault`] at a string, with a formatted message.
macro_rules! fault {
    ($at:expr, $($message:tt)+) => { $crate::source::Fault::new($at, format!($($message)+)) };
}

/// Returns a [`Fault`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $at:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::source::fault!($at, $($message)+));
        }
    };
}

pub(crate) use {fault, require};

/// Names of one kind, numbered in the order in which they were added.
pub(crate) struct Namespace {
    kind: &'static str,
    pub(crate) names: Vec<String>,
    /// By lower-case name: MIR writes names in lower case, so two may not differ only in case.
    numbers: std::collections::HashMap<String, usize>,
}

impl Namespace {
    pub(crate) fn new(kind: &'static str) -> Self {
        Namespace { kind, names: Vec::new(), numbers: Default::default() }
    }

    pub(crate) fn add<'a>(&mut self, name: &str, at: &'a str) -> Checked<'a, usize> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        require!(is_plain && starts_well, at, "`{name}` is not a name: use letters, digits, `_` and `-`");
        let number = self.names.len();
        let is_new = self.numbers.insert(name.to_ascii_lowercase(), number).is_none();
        require!(is_new, at, "duplicate {} `{name}`", self.kind);
        self.names.push(name.to_owned());
        Ok(number)
    }

    pub(crate) fn get(&self, name: &str) -> Option<usize> {
        self.numbers.get(&name.to_ascii_lowercase()).copied().filter(|&number| self.names[number] == name)
    }

    pub(crate) fn find<'a>(&self, name: &'a str) -> Checked<'a, usize> {
        self.get(name).ok_or_else(|| fault!(name, "unknown {} `{name}`", self.kind))
    }
}

/// Orders nodes so that each comes after those that it refers to. `edges[node]` holds each reference with
/// its place, where a cycle is reported.
pub(crate) fn dependency_order<'a>(
    names: &[String],
    edges: &[Vec<(usize, &'a str)>],
) -> Checked<'a, Vec<usize>> {
    let mut order = Vec::new();
    let mut done = vec![false; edges.len()];
    for root in 0..edges.len() {
        let mut path = vec![(root, 0)];
        while let Some((node, next_edge)) = path.pop() {
            if done[node] {
                continue;
            }
            let Some(&(target, at)) = edges[node].get(next_edge) else {
                done[node] = true;
                order.push(node);
                continue;
            };
            path.push((node, next_edge + 1));
            if let Some(start) = path.iter().position(|&(on_path, _)| on_path == target) {
                let cycle: Vec<_> = path[start..].iter().map(|&(node, _)| names[node].as_str()).collect();
                return Err(fault!(at, "cycle: {} -> {}", cycle.join(" -> "), names[target]));
            }
            path.push((target, 0));
        }
    }
    Ok(order)
}
