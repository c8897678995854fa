//! Generated text that remembers which statement each line came from.

use crate::ir::Span;

#[derive(Debug, Default)]
pub struct Generated {
    pub entry: String,
    pub text: String,
    /// The oldest GPU that runs it, such as 80, or 0 if it does not say.
    pub architecture: u32,
    /// By line. Kept beside the text, so that moving a kernel in its script changes no cache key.
    origins: Vec<Option<Span>>,
    /// Where each of the pieces ends that come before the kernel's own text.
    common_ends: Vec<usize>,
}

impl Generated {
    /// The statement behind a line, which counts from 1.
    pub fn origin(&self, line: u32) -> Option<Span> {
        *self.origins.get((line as usize).checked_sub(1)?)?
    }

    /// The pieces that kernels in one module would have in common, and then the kernel's own text,
    /// in which every name that the module sees holds [`Self::entry`].
    pub fn parts(&self) -> (Vec<&str>, &str) {
        let mut start = 0;
        let common = self.common_ends.iter().map(|&end| &self.text[std::mem::replace(&mut start, end)..end]).collect();
        (common, &self.text[start..])
    }

    pub(super) fn push_common(&mut self, lines: &str) {
        self.push(lines, None);
        self.common_ends.push(self.text.len());
    }

    pub(super) fn push(&mut self, lines: &str, origin: Option<Span>) {
        lines.split('\n').for_each(|line| self.push_line([line], origin));
    }

    /// No part holds a line break.
    pub(super) fn push_line<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>, origin: Option<Span>) {
        self.text.extend(parts);
        self.text.push('\n');
        self.origins.push(origin);
    }

    pub(super) fn append(&mut self, other: Generated) {
        self.text += &other.text;
        self.origins.extend(other.origins);
    }
}
