//! Writes an `amdgpu_regs::Tables`: features, processors, hardware numbers and calls.

use super::{array, bit_words, choices, condition, names, record, rows};
use crate::calls::{Convention, Dwords};
use crate::features::{FeatureSet, MAX_FEATURES};
use crate::hardware::Hardware;
use crate::model::Model;
use crate::registers::FILE_KINDS;

/// The expression refers to a static named `REGISTERS`.
pub(super) fn tables(model: &Model) -> String {
    let Model { features, processors, hardware, calls, .. } = model;
    let implying = features.implied.iter().enumerate().filter(|(_, implied)| !implied.is_empty());
    let implications = implying.map(|(feature, implied)| format!("({feature}, {})", feature_set(implied)));
    let processor_rows = processors
        .canonical
        .iter()
        .map(|&canonical| format!("({canonical}, {})", feature_set(&processors.features[canonical])));
    record(
        "Tables",
        &[
            ("registers", "&REGISTERS".to_owned()),
            ("feature_names", names::table(&features.names.names)),
            ("implications", format!("&{}", rows(implications, 1))),
            ("default_features", feature_set(&features.defaults)),
            ("hsa_features", feature_set(&features.hsa)),
            ("processor_names", names::table(&processors.names.names)),
            ("processors", format!("&{}", rows(processor_rows, 1))),
            ("hardware", hardware_function(hardware)),
            ("sgpr_occupancy", choices(&hardware.sgpr_occupancy, |steps| format!("&{steps:?}"))),
            ("mask_names", names::table(&calls.mask_names.names)),
            ("masks", format!("&{}", rows(calls.masks.iter().map(mask), 1))),
            ("conventions", format!("&{}", rows(calls.conventions.iter().map(convention), 1))),
        ],
    )
}

fn feature_set(set: &FeatureSet) -> String {
    format!("features({})", array(bit_words(set.iter().copied(), MAX_FEATURES / 64)))
}

fn hardware_function(hardware: &Hardware) -> String {
    let fields = hardware.names.names.iter().zip(&hardware.numbers).map(|(name, number)| {
        let tests: String = (number.values[1..].iter().rev())
            .map(|(when, value)| format!("if {}.holds(set) {{ {value} }} else ", condition(when)))
            .collect();
        let default = number.values[0].1;
        if tests.is_empty() {
            format!("        {name}: {default},\n")
        } else {
            format!("        {name}: {tests}{{ {default} }},\n")
        }
    });
    format!("|set| Hardware {{\n{}    }}", fields.collect::<String>())
}

fn mask(dwords: &Dwords) -> String {
    let dwords: Vec<_> = dwords.iter().copied().collect();
    let ranges = dwords.chunk_by(|low, high| *high == (low.0, low.1 + 1)).map(|range| {
        let (file, first) = range[0];
        let file = FILE_KINDS.get(file).map_or("Special", |kind| kind.1);
        format!(".with_range(File::{file}, {first}..{})", usize::from(first) + range.len())
    });
    format!("RegSet::EMPTY{}", ranges.collect::<String>())
}

fn convention(convention: &Convention) -> String {
    format!(
        "Convention {{ names: &{}, when: {}, saves: {}, call: MaskId({}) }}",
        array(convention.variants.iter().map(|variant| format!("CallingConv::{variant}"))),
        condition(&convention.when),
        mask(&convention.saves),
        convention.call,
    )
}
