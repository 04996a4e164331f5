//! A description that has passed every check, with its names resolved.

use crate::calls::Calls;
use crate::classes::Classes;
use crate::features::{Features, Processors};
use crate::hardware::Hardware;
use crate::registers::Registers;
use crate::schema::Description;
use crate::source::{Checked, Error, Source};

pub(crate) struct Model {
    pub features: Features,
    pub processors: Processors,
    pub hardware: Hardware,
    pub registers: Registers,
    /// `None` for an extension that leaves the built-in registers and classes as they are.
    pub classes: Option<Classes>,
    pub calls: Calls,
}

impl Model {
    pub(crate) fn load(base: &[Source<'_>], extensions: &[Source<'_>]) -> Result<Model, Error> {
        let sources = [base, extensions].concat();
        let files = sources.iter().map(Description::parse).collect::<Result<Vec<_>, _>>()?;
        Model::check(&files, base.len()).map_err(|fault| fault.locate(&sources))
    }

    fn check<'a>(files: &[Description<'a>], base_count: usize) -> Checked<'a, Model> {
        let (base, extensions) = files.split_at(base_count);
        let features = Features::check(files)?;
        let registers = Registers::check(files, &features)?;
        let keeps_classes = !extensions.is_empty()
            && extensions.iter().all(|file| file.classes.is_empty() && file.specials.is_empty());
        Ok(Model {
            processors: Processors::check(files, &features)?,
            hardware: Hardware::check(base, extensions, &features)?,
            calls: Calls::check(files, &features, &registers)?,
            classes: if keeps_classes { None } else { Some(Classes::check(base, extensions, &registers)?) },
            features,
            registers,
        })
    }
}
