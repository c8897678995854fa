//! Generated text that remembers which statement each line came from.

use crate::ir::Span;

#[derive(Debug, Default)]
pub struct Generated {
    pub entry: String,
    pub text: String,
    /// By line. Kept beside the text, so that moving a kernel in its script changes no cache key.
    origins: Vec<Option<Span>>,
}

impl Generated {
    /// The statement behind a line, which counts from 1.
    pub fn origin(&self, line: u32) -> Option<Span> {
        *self.origins.get((line as usize).checked_sub(1)?)?
    }

    pub(super) fn push(&mut self, lines: &str, origin: Option<Span>) {
        for line in lines.split('\n') {
            self.text.extend([line, "\n"]);
            self.origins.push(origin);
        }
    }

    pub(super) fn append(&mut self, other: Generated) {
        self.text += &other.text;
        self.origins.extend(other.origins);
    }
}
