//! Source lines, from the debug metadata of the LLVM IR at the top of a MIR file.

use super::SourceLine;
use rustc_hash::FxHashMap;

/// The longest chain of scopes or inlinings that is followed, in case metadata refers to itself.
const MAX_CHAIN: usize = 256;

/// The text of each numbered metadata node.
pub(super) struct DebugInfo<'a> {
    nodes: FxHashMap<&'a str, &'a str>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(mir: &'a str) -> Self {
        let llvm_ir = mir.lines().take_while(|line| !line.starts_with("name:")).map(str::trim_ascii_start);
        Self {
            nodes: llvm_ir
                .filter(|line| line.starts_with('!'))
                .filter_map(|line| line.split_once(" = "))
                .collect(),
        }
    }

    /// The node that `reference` names, or `reference` if it spells one out.
    fn node(&self, reference: &'a str) -> &'a str {
        self.nodes.get(reference).copied().unwrap_or(reference)
    }

    fn chain(&self, start: &'a str, link: &'static str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(self.node(start)), move |node| Some(self.node(field(node, link)?)))
            .take(MAX_CHAIN)
    }

    /// The line of an instruction's `debug-location`.
    pub fn line(&self, location: &'a str) -> Option<SourceLine> {
        let mut lines = self.chain(location, "inlinedAt").filter_map(|location| self.own_line(location));
        let innermost = lines.next()?;
        let outermost = lines.last().filter(|outermost| *outermost != innermost);
        Some(SourceLine { inlined_at: outermost.map(Box::new), ..innermost })
    }

    fn own_line(&self, location: &'a str) -> Option<SourceLine> {
        let line = field(location, "line")?.parse().ok().filter(|&line| line != 0)?;
        let file = self.chain(location, "scope").find_map(|scope| field(scope, "file"))?;
        let file = crate::mir::unquote(field(self.node(file), "filename")?).into_owned();
        Some(SourceLine { file, line, inlined_at: None })
    }
}

/// The value of `key` in a node such as `!DILocation(line: 3, scope: !7)`.
fn field<'a>(node: &'a str, key: &str) -> Option<&'a str> {
    let (mut quoted, mut depth) = (false, 0);
    let mut fields = node.split_once('(')?.1.split(|character| {
        quoted ^= character == '"';
        depth += i32::from(!quoted && character == '(') - i32::from(!quoted && character == ')');
        !quoted && (depth < 0 || depth == 0 && character == ',')
    });
    fields.find_map(|field| field.trim_ascii().strip_prefix(key)?.strip_prefix(": "))
}
