//! Finds instructions in a module's text, so that they can be changed with every line left in its place.

use super::syntax::{Function, Initializer, Instruction, Module, Operand, Statement};
use crate::base::Source;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

pub struct Written<'m> {
    pub instruction: &'m Instruction,
    /// From its guard to its semicolon.
    pub place: Range<usize>,
    /// With its `@` and a space after it, or empty.
    pub guard: String,
    pub operands: Vec<String>,
}

impl Written<'_> {
    /// Another instruction under the same guard.
    pub fn with(&self, spelling: &str, operands: &[String]) -> String {
        format!("{}{spelling} {};", self.guard, operands.join(", "))
    }
}

impl Module {
    /// The instructions of `entry` and of the functions that it names, however indirectly, in the text's order.
    pub fn written(&self, entry: &str) -> Vec<Written<'_>> {
        let text = without_comments(&self.source.text);
        let line_starts: Vec<usize> =
            [0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        let (reached, mut cursor, mut all) = (self.reached_from(entry), 0, Vec::new());
        for function in &self.functions {
            for instruction in function.instructions() {
                let line = (instruction.line as usize).saturating_sub(1);
                let found = line_starts.get(line).and_then(|&start| locate(&text, start.max(cursor), instruction));
                cursor = found.as_ref().map_or(cursor, |found| found.place.end);
                all.extend(found.filter(|_| reached.contains(function.name.as_str())));
            }
        }
        all
    }

    /// Where a declaration can go that every function sees: just after `.address_size`.
    pub fn end_of_header(&self) -> Option<usize> {
        let text = without_comments(&self.source.text);
        let start = text.find(".address_size")?;
        Some(start + text[start..].find("64")? + 2)
    }

    /// Drops the functions that `entry` cannot reach, so that they cost it nothing. Every line keeps its number.
    pub fn keep_only(&mut self, entry: &str) {
        let reached: FxHashSet<String> = self.reached_from(entry).into_iter().map(String::from).collect();
        let (kept, dropped): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.functions).into_iter().partition(|function| reached.contains(&function.name));
        self.functions = kept;
        // Debug sections refer to every function, so there the text must stay whole.
        if !dropped.is_empty() && !self.targets.iter().any(|target| target == "debug") {
            let blanks = dropped.into_iter().map(|function| (function.span, String::new()));
            self.source = Source::new(&self.source.path, self.rewritten(blanks));
        }
    }

    /// The text, with another `.version`.
    pub fn with_version(&self, (major, minor): (u32, u32)) -> String {
        let (old, text) = (format!("{}.{}", self.version.0, self.version.1), without_comments(&self.source.text));
        let place = text.find(&old).map(|start| start..start + old.len());
        self.rewritten(place.map(|place| (place, format!("{major}.{minor}"))))
    }

    /// A function whose address is in a variable counts as reached.
    fn reached_from<'m>(&'m self, entry: &'m str) -> FxHashSet<&'m str> {
        let mut pending = vec![entry];
        pending.extend(self.aliases.iter().flat_map(|alias| [alias.name.as_str(), &alias.target]));
        let mut initializers: Vec<&Initializer> = self.variables.iter().flat_map(|it| &it.initializer).collect();
        let mut reached = FxHashSet::default();
        let bodies: FxHashMap<&str, &Function> =
            self.functions.iter().filter(|it| it.body.is_some()).map(|it| (it.name.as_str(), it)).collect();
        loop {
            match initializers.pop() {
                Some(Initializer::List(items)) => initializers.extend(items),
                Some(Initializer::Address { name, .. }) => pending.push(name),
                Some(Initializer::Number(_)) => {}
                None => {
                    let Some(name) = pending.pop() else { return reached };
                    let function = bodies.get(name).filter(|_| !reached.contains(name));
                    reached.insert(name);
                    for statement in function.into_iter().flat_map(|function| function.statements()) {
                        match statement {
                            Statement::Declare(variable) => initializers.extend(&variable.initializer),
                            Statement::Targets { targets, .. } => pending.extend(targets.iter().map(String::as_str)),
                            Statement::Instruction(it) => pending.extend(it.operands.iter().filter_map(Operand::name)),
                            _ => {}
                        }
                    }
                }
            }
        }
    }

    /// The text, with each of the places, which come in order, replaced.
    pub fn rewritten(&self, changes: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
        let (old, mut new, mut cursor) = (&self.source.text, String::new(), 0);
        for (place, replacement) in changes {
            new.extend([&old[cursor..place.start], &replacement]);
            new.extend(old[place.clone()].matches('\n'));
            cursor = place.end;
        }
        new + &old[cursor..]
    }
}

/// `None` for one that is spelt with spaces between its words.
fn locate<'m>(text: &str, from: usize, instruction: &'m Instruction) -> Option<Written<'m>> {
    let spelling = instruction.spelling();
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_$%.:".contains(c);
    let line_end = text[from..].find('\n').map_or(text.len(), |offset| from + offset);
    let nearby = &text[from..text[line_end..].find(';').map_or(text.len(), |offset| line_end + offset)];
    let stands_alone = |&start: &usize| {
        !text[..start].ends_with(|c| is_in_word(c) && c != ':')
            && !text[start + spelling.len()..].starts_with(is_in_word)
    };
    let start = nearby.match_indices(&spelling).map(|(offset, _)| from + offset).find(stands_alone)?;
    let (after, end) = (start + spelling.len(), start + text[start..].find(';')?);
    let first = if instruction.guard.is_some() { text[..start].rfind('@').filter(|&at| at >= from)? } else { start };
    let mut depth = 0;
    let operands = text[after..end].split(|c| {
        depth += i32::from("[{(".contains(c)) - i32::from("]})".contains(c));
        c == ',' && depth == 0
    });
    let on_one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let operands = operands.map(on_one_line).filter(|operand| !operand.is_empty()).collect();
    let guard = if first < start { on_one_line(&text[first..start]) + " " } else { String::new() };
    Some(Written { instruction, place: first..end + 1, guard, operands })
}

/// Comments and strings become as many spaces.
pub fn without_comments(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(['/', '"']) {
        let tail = &rest[start..];
        let end_of = |opening: usize, closing: &str| {
            tail[opening..].find(closing).map_or(tail.len(), |end| opening + end + closing.len())
        };
        let len = match tail.as_bytes() {
            [b'/', b'/', ..] => end_of(2, "\n"),
            [b'/', b'*', ..] => end_of(2, "*/"),
            [b'"', ..] => end_of(1, "\""),
            _ => 0,
        };
        plain += &rest[..start + usize::from(len == 0)];
        plain.extend(tail[..len].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        rest = &tail[len.max(1)..];
    }
    plain + rest
}
