//! Mutants of a CUDA or Triton kernel. Each is an edit of the user's own text, which is then compiled.
//!
//! Compiling is most of what they cost, so each is compiled once for all tests, and on any idle core.

mod edits;
mod syntax;

use super::Mutant;
use crate::{
    base::{Cores, Location},
    frontend::{
        self, Context,
        mirror::{Mirror, Recipe, Variant},
    },
};
use edits::{Edit, edits};
use itertools::Itertools;
use parking_lot::Mutex;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use syntax::Language;

/// `None` where the compiler makes the same code as before.
type Compiled = frontend::Result<Option<Arc<Variant>>>;

pub(super) struct SourceMutants {
    recipe: Recipe,
    /// A slot is locked while its mutant is being compiled.
    edits: BTreeMap<Mutant, (Edit, Mutex<Option<Compiled>>)>,
    idle: Mutex<Vec<Mirror>>,
    /// The files in which no fault can be planted.
    pub out_of_reach: Vec<String>,
}

impl SourceMutants {
    /// `places` are the lines that the kernel's instructions come from.
    pub fn new<'a>(
        recipe: Recipe,
        places: impl Iterator<Item = &'a Location>,
        context: &Context,
    ) -> frontend::Result<Self> {
        let language = if matches!(recipe, Recipe::Cuda(..)) { Language::Cpp } else { Language::Python };
        let (mirror, mut all, mut out_of_reach) = (Mirror::new(recipe.clone(), context)?, BTreeMap::new(), Vec::new());
        for (path, places) in places.into_group_map_by(|at| &at.source.path) {
            if !mirror.holds(path) {
                out_of_reach.push(path.display().to_string());
                continue;
            }
            let (source, lines) = (&places[0].source, BTreeSet::from_iter(places.iter().map(|at| at.line)));
            for edit in edits(&source.text, language, &lines) {
                let mutant = Mutant { at: source.at(edit.line, edit.column), what: edit.what.clone() };
                all.insert(mutant, (edit, Mutex::default()));
            }
        }
        Ok(Self { recipe, edits: all, idle: Mutex::new(vec![mirror]), out_of_reach })
    }

    pub fn mutants(&self) -> impl Iterator<Item = &Mutant> {
        self.edits.keys()
    }

    /// Compiles those that no other thread is compiling.
    pub fn prepare(&self, wanted: &[&Mutant], context: &Context) {
        let own = Vec::from_iter(wanted.iter().filter_map(|mutant| self.edits.get_key_value(*mutant)));
        Cores::idle(own.len().saturating_sub(1)).share(own.into_iter(), |(mutant, (edit, slot))| {
            if let Some(mut slot) = slot.try_lock() {
                slot.get_or_insert_with(|| self.compile(mutant, edit, context));
            }
        });
    }

    pub fn compiled(&self, mutant: &Mutant, context: &Context) -> Compiled {
        let Some((edit, slot)) = self.edits.get(mutant) else { return Ok(None) };
        slot.lock().get_or_insert_with(|| self.compile(mutant, edit, context)).clone()
    }

    /// For one that no further test needs.
    pub fn forget(&self, mutant: &Mutant) {
        self.edits.get(mutant).and_then(|(_, slot)| slot.try_lock()?.take());
    }

    fn compile(&self, Mutant { at, .. }: &Mutant, edit: &Edit, context: &Context) -> Compiled {
        let idle = self.idle.lock().pop();
        let mirror = idle.map_or_else(|| Mirror::new(self.recipe.clone(), context), Ok)?;
        let variant = mirror.compile(&at.source.path, &edit.apply(&at.source.text), context);
        self.idle.lock().push(mirror);
        Ok(variant?.map(Arc::new))
    }
}
