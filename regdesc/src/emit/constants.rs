//! Writes the named constants of `amdgpu-regs`, and its struct of hardware numbers.

use super::HEADER;
use crate::model::Model;

pub(crate) fn constants(model: &Model) -> String {
    let Model { registers, features, calls, hardware, .. } = model;
    let specials = registers.special_names.names.iter().zip(&registers.specials).map(|(name, special)| {
        let doc = format!("`${}`. {}", name.to_ascii_lowercase(), special.doc);
        (name, doc, format!("Reg::new(File::Special, {}, {})", special.at, special.dwords))
    });
    let classes = model.classes.iter().flat_map(|classes| &classes.list).enumerate();
    let classes = classes.filter(|(_, class)| !class.synthesised).map(|(number, class)| {
        (&class.name, format!("The class `{}`.", class.name), format!("ClassId({number})"))
    });
    let masks = calls.mask_names.names.iter().enumerate();
    let masks =
        masks.map(|(number, name)| (name, format!("The mask `{name}`."), format!("MaskId({number})")));
    let features = features.names.names.iter().enumerate();
    let features = features.map(|(number, name)| (name, format!("`+{name}`."), format!("Feature({number})")));
    let fields = hardware.names.names.iter().zip(&hardware.numbers).map(|(name, number)| {
        let kind = if number.range.1 > u16::MAX.into() { "u32" } else { "u16" };
        format!("    /// {}\n    pub {name}: {kind},\n", one_line(&number.doc))
    });
    format!(
        "{HEADER}\nuse crate::{{ClassId, Feature, File, MaskId, Reg}};\n\n\
         /// The numbers that differ between processors and their modes.\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq)]\n\
         #[cfg_attr(feature = \"serde\", derive(serde::Serialize))]\n\
         pub struct Hardware {{\n{}}}\n{}{}{}{}",
        fields.collect::<String>(),
        block("Reg", specials),
        block("ClassId", classes),
        block("MaskId", masks),
        block("Feature", features),
    )
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Associated constants, each from a name, its documentation and its value.
fn block<'a>(owner: &str, constants: impl Iterator<Item = (&'a String, String, String)>) -> String {
    let lines = constants.map(|(name, doc, value)| {
        let prefix = if name.starts_with(|first: char| first.is_ascii_digit()) { "HAS_" } else { "" };
        let name = name.to_ascii_uppercase().replace('-', "_");
        format!("    /// {}\n    pub const {prefix}{name}: {owner} = {value};\n", one_line(&doc))
    });
    format!("\nimpl {owner} {{\n{}}}\n", lines.collect::<String>())
}
