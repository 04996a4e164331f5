//! The numbers that differ between processors.

use crate::features::{Choices, Features};
use crate::schema::{self, Description};
use crate::source::{Checked, Namespace, fault, require};

pub(crate) struct Number {
    pub doc: String,
    pub range: (u32, u32),
    /// The first always holds.
    pub values: Choices<u32>,
}

pub(crate) struct Hardware {
    pub names: Namespace,
    pub numbers: Vec<Number>,
    pub sgpr_occupancy: Choices<Vec<(u16, u16)>>,
}

impl Hardware {
    pub(crate) fn check<'a>(
        base: &[Description<'a>],
        extensions: &[Description<'a>],
        features: &Features,
    ) -> Checked<'a, Hardware> {
        let mut hardware =
            Hardware { names: Namespace::new("number"), numbers: Vec::new(), sgpr_occupancy: Vec::new() };
        for entry in base.iter().flat_map(|file| &file.numbers) {
            hardware.declare(entry)?;
            hardware.add_values(entry, features)?;
        }
        for entry in extensions.iter().flat_map(|file| &file.numbers) {
            let only_values = entry.range.is_none() && entry.doc.is_none();
            require!(only_values, entry.name, "an extension can only add `values` to a built-in number");
            hardware.add_values(entry, features)?;
        }
        for (when, steps) in base.iter().chain(extensions).flat_map(|file| &file.sgpr_occupancy) {
            let is_staircase = steps.is_sorted_by(|low, high| low.0 < high.0 && low.1 > high.1)
                && steps.iter().all(|&(_, waves)| waves > 0);
            require!(is_staircase, when, "each step needs more SGPRs and fewer waves, and at least one wave");
            hardware.sgpr_occupancy.push((features.condition(when)?, steps.clone()));
        }
        Ok(hardware)
    }

    fn declare<'a>(&mut self, entry: &schema::Number<'a>) -> Checked<'a, ()> {
        let name = entry.name;
        self.names.add(name, name)?;
        require!(syn::parse_str::<syn::Ident>(name).is_ok(), name, "`{name}` can't be the name of a field");
        let (Some(range), Some(doc)) = (entry.range, entry.doc.clone()) else {
            return Err(fault!(name, "`{name}` needs a `range` and a `doc`"));
        };
        let has_default = entry.values.first().is_some_and(|(when, _)| when.trim().is_empty());
        require!(has_default, name, "the first value of `{name}` needs the condition \"\"");
        self.numbers.push(Number { doc, range, values: Vec::new() });
        Ok(())
    }

    fn add_values<'a>(&mut self, entry: &schema::Number<'a>, features: &Features) -> Checked<'a, ()> {
        let number = &mut self.numbers[self.names.find(entry.name)?];
        let (min, max) = number.range;
        for (when, value) in &entry.values {
            require!((min..=max).contains(value), when, "`{}` must be from {min} to {max}", entry.name);
        }
        number.values.extend(features.choices(&entry.values)?);
        Ok(())
    }
}
