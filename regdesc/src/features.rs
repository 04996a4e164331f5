//! Features, conditions on them, and processors.

use std::collections::BTreeSet;

use crate::schema::{self, Description};
use crate::source::{Checked, Namespace, dependency_order, require};

/// The capacity of `amdgpu_regs::FeatureSet`.
pub(crate) const MAX_FEATURES: usize = 320;

pub(crate) type FeatureSet = BTreeSet<usize>;

/// Features that must be on, and features that must be off.
#[derive(Clone, Default)]
pub(crate) struct Condition {
    pub on: Vec<usize>,
    pub off: Vec<usize>,
}

/// Values of which the last whose condition holds wins.
pub(crate) type Choices<T> = Vec<(Condition, T)>;

pub(crate) struct Features {
    pub names: Namespace,
    /// For each feature, all that it implies, directly or not, without itself.
    pub implied: Vec<FeatureSet>,
    pub defaults: FeatureSet,
    pub hsa: FeatureSet,
}

impl Features {
    pub(crate) fn check<'a>(files: &[Description<'a>]) -> Checked<'a, Features> {
        let mut names = Namespace::new("feature");
        for name in files.iter().flat_map(|file| &file.features) {
            require!(names.add(name, name)? < MAX_FEATURES, name, "more than {MAX_FEATURES} features");
        }
        let mut edges = vec![Vec::new(); names.names.len()];
        for (name, targets) in files.iter().flat_map(|file| &file.implies) {
            let feature = names.find(name)?;
            for target in targets {
                edges[feature].push((names.find(target)?, *target));
            }
        }
        let mut implied = vec![FeatureSet::new(); edges.len()];
        for feature in dependency_order(&names.names, &edges)? {
            let reached = edges[feature].iter().flat_map(|(next, _)| implied[*next].iter().chain([next]));
            implied[feature] = reached.copied().collect();
        }
        let features = Features { names, implied, defaults: FeatureSet::new(), hsa: FeatureSet::new() };
        let (mut defaults, mut hsa) = (FeatureSet::new(), FeatureSet::new());
        for file in files {
            features.edit(&mut defaults, &file.default_features)?;
            features.edit(&mut hsa, &file.hsa_features)?;
        }
        Ok(Features { defaults, hsa, ..features })
    }

    /// Turns features on, or with a leading `-` off, as `-mattr` does.
    fn edit<'a>(&self, set: &mut FeatureSet, edits: &[&'a str]) -> Checked<'a, ()> {
        for edit in edits {
            if let Some(name) = edit.strip_prefix('-') {
                let feature = self.names.find(name)?;
                set.retain(|&other| other != feature && !self.implied[other].contains(&feature));
            } else {
                let feature = self.names.find(edit.strip_prefix('+').unwrap_or(edit))?;
                set.extend(self.implied[feature].iter().chain([&feature]));
            }
        }
        Ok(())
    }

    pub(crate) fn condition<'a>(&self, text: &'a str) -> Checked<'a, Condition> {
        let mut condition = Condition::default();
        for term in text.split_whitespace() {
            match term.strip_prefix('!') {
                Some(name) => condition.off.push(self.names.find(name)?),
                None => condition.on.push(self.names.find(term)?),
            }
        }
        Ok(condition)
    }

    pub(crate) fn choices<'a, T: Clone>(&self, values: &[(&'a str, T)]) -> Checked<'a, Choices<T>> {
        values.iter().map(|(when, value)| Ok((self.condition(when)?, value.clone()))).collect()
    }
}

pub(crate) struct Processors {
    /// Each processor's name, followed by its aliases.
    pub names: Namespace,
    /// For each name, the number of its processor's first name.
    pub canonical: Vec<usize>,
    /// For each name that is no alias, its features.
    pub features: Vec<FeatureSet>,
}

impl Processors {
    pub(crate) fn check<'a>(files: &[Description<'a>], features: &Features) -> Checked<'a, Processors> {
        let (changes, entries): (Vec<&schema::Processor<'a>>, Vec<_>) =
            files.iter().flat_map(|file| &file.processors).partition(|entry| entry.change);
        let mut names = Namespace::new("processor");
        let (mut canonical, mut entry_of) = (Vec::new(), Vec::new());
        for entry in entries {
            let first = canonical.len();
            for name in [&entry.name].into_iter().chain(&entry.aliases) {
                let is_first = names.add(name, name)? == first;
                canonical.push(first);
                entry_of.push(is_first.then_some(entry));
            }
        }
        let mut edges = vec![Vec::new(); canonical.len()];
        for (edges, entry) in edges.iter_mut().zip(&entry_of) {
            if let Some(like) = entry.and_then(|entry| entry.like) {
                edges.push((canonical[names.find(like)?], like));
            }
        }
        let mut sets = vec![FeatureSet::new(); canonical.len()];
        for processor in dependency_order(&names.names, &edges)? {
            let Some(entry) = entry_of[processor] else { continue };
            if let Some(&(like, _)) = edges[processor].first() {
                sets[processor] = sets[like].clone();
            }
            features.edit(&mut sets[processor], &entry.features)?;
        }
        // Changes come last, so that they don't spread to the processors that are `like` the changed one.
        for change in changes {
            let only_features = change.like.is_none() && change.aliases.is_empty();
            require!(only_features, change.name, "a change takes only `features`");
            features.edit(&mut sets[canonical[names.find(change.name)?]], &change.features)?;
        }
        Ok(Processors { names, canonical, features: sets })
    }
}
