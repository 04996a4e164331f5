//! Descriptions of AMD GPU register files, and the generator of their tables.
//!
//! A description is RON: register files, classes, call masks, features, processors and hardware numbers.
//! [`generate`] turns the [built-in](BUILTIN) ones into the source of `amdgpu-regs`' tables, and [`extend`]
//! does the same for a user's additions to them. Both report a fault at its line.
//!
//! ```
//! use regdesc::Source;
//!
//! let text = r#"(version: 1, processors: [(name: "mine", like: "gfx942", features: ["warp-drive"])])"#;
//! let error = regdesc::extend(&[Source { name: "mine.ron", text }]).unwrap_err();
//! assert_eq!((error.line, error.message.as_str()), (1, "unknown feature `warp-drive`"));
//! ```

mod calls;
mod classes;
mod emit;
mod features;
mod hardware;
mod infer;
mod members;
mod model;
mod registers;
mod schema;
mod source;

use model::Model;
pub use schema::VERSION;
pub use source::{Error, Source};

macro_rules! builtin {
    ($($name:literal),*) => {
        [$(Source {
            name: concat!("regdesc/descriptions/", $name),
            text: include_str!(concat!("../descriptions/", $name)),
        }),*]
    };
}

/// The description of every processor that LLVM 22 knows.
pub const BUILTIN: [Source<'static>; 6] =
    builtin!["features.ron", "processors.ron", "hardware.ron", "registers.ron", "classes.ron", "calls.ron"];

/// The generated modules of `amdgpu-regs`, as Rust source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generated {
    /// The named constants, and the struct of hardware numbers.
    pub constants: String,
    /// The static tables.
    pub tables: String,
}

/// Generates `amdgpu-regs`' modules from a complete description, normally [`BUILTIN`].
pub fn generate(sources: &[Source<'_>]) -> Result<Generated, Error> {
    let model = Model::load(sources, &[])?;
    Ok(Generated { constants: emit::constants(&model), tables: emit::builtin_tables(&model) })
}

/// Generates a constant Rust expression of type `&'static amdgpu_regs::Tables`, which holds the built-in
/// description and what `sources` add to it. Built-in classes, masks and features keep their numbers.
pub fn extend(sources: &[Source<'_>]) -> Result<String, Error> {
    Ok(emit::extended_tables(&Model::load(&BUILTIN, sources)?))
}
