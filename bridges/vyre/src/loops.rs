//! A script's loop runs until it meets a `break`, but vyre has only counted loops. This finds the count.

use crate::protocol::{Operand, Source, Statement};

/// A loop with no test for it is taken not to wrap, which holds unless it ends this near to its type's greatest value.
const MAX_UNGUARDED_STEP: u64 = 1 << 16;

/// The loop ends at the latest once `counter`, which grows by `step` in each round, has passed `end`.
pub struct Count<'a> {
    pub counter: &'a Operand,
    pub end: &'a Operand,
    pub step: &'a Operand,
    pub includes_end: bool,
    /// The body without its tests, if it starts with that one and has no other way out.
    pub plain_body: Option<Vec<Statement>>,
}

pub fn count(body: &[Statement]) -> Option<Count<'_>> {
    let is_break = |statement: &Statement| statement.op == "break";
    let exits = body.iter().enumerate().filter(|(_, it)| it.op == "if" && it.blocks[0].last().is_some_and(is_break));
    exits.into_iter().find_map(|(place, exit)| {
        let test = definition(body, exit.args.first()?)?;
        let (order, counter, end) = match (test.op.as_str(), &test.args[..]) {
            (order @ ("ge" | "gt"), [counter, end]) => (order, counter, end),
            ("not", [goes_on]) => match definition(body, goes_on)? {
                Statement { op, args, .. } if op == "lt" || op == "le" => (op.as_str(), args.first()?, args.get(1)?),
                _ => return None,
            },
            _ => return None,
        };
        let (sum, step) = step(body, counter)?;
        // `each` also leaves where its counter would wrap, which is past the end anyway.
        let is_wrap_test = |it: &Statement| {
            let test = it.args.first().filter(|_| it.op == "if").and_then(|condition| definition(body, condition));
            test.is_some_and(|test| test.op == "lt" && test.args.iter().eq([sum, counter]))
        };
        let rest = Vec::from_iter(body[place + 1..].iter().filter(|it| !(has_break(it) && is_wrap_test(it))).cloned());
        let is_plain = place == 1 && exit.blocks.iter().map(Vec::len).eq([1, 0]) && !rest.iter().any(has_break);
        let (includes_end, plain_body) = (matches!(order, "gt" | "le"), is_plain.then_some(rest));
        let tests_wrap = body.iter().any(|it| has_break(it) && is_wrap_test(it));
        let is_upward = match (step.source, counter.ty.as_str()) {
            (Source::Bits(0), _) => false,
            (_, "u32") if tests_wrap => true,
            (Source::Bits(step), "i32") if tests_wrap => step <= i32::MAX as u64,
            (Source::Bits(step), "u32" | "i32") => step <= MAX_UNGUARDED_STEP,
            _ => false,
        };
        (is_fixed(body, end) && is_fixed(body, step) && is_upward).then_some(Count {
            counter,
            end,
            step,
            includes_end,
            plain_body,
        })
    })
}

/// The value that every round that runs to its end gives `counter`, and what it has added for that.
fn step<'a>(body: &'a [Statement], counter: &Operand) -> Option<(&'a Operand, &'a Operand)> {
    let sum = definition(body, body.iter().find(|it| sets(it, counter))?.args.get(1)?)?;
    let is_step = |set: &Statement| definition(body, &set.args[1]).is_some_and(|it| std::ptr::eq(it, sum));
    let only_steps = !any(body, &|it| sets(it, counter) && !is_step(it));
    match &sum.args[..] {
        [from, step] if sum.op == "add" && original(body, from) == counter && only_steps => {
            Some((sum.result.as_ref()?, step))
        }
        _ => None,
    }
}

pub fn sets(statement: &Statement, variable: &Operand) -> bool {
    statement.op == "set" && statement.args.len() == 2 && statement.args[0] == *variable
}

pub fn any(block: &[Statement], holds: &dyn Fn(&Statement) -> bool) -> bool {
    block.iter().any(|it| holds(it) || it.blocks.iter().any(|inner| any(inner, holds)))
}

/// Whether it is the same in every round.
fn is_fixed(body: &[Statement], operand: &Operand) -> bool {
    !any(body, &|it| it.result.as_ref() == Some(operand) || sets(it, operand))
}

/// Among the loop's own statements, and only of a value that nothing sets.
fn direct_definition<'a>(body: &'a [Statement], operand: &Operand) -> Option<&'a Statement> {
    body.iter().find(|it| it.result.as_ref() == Some(operand)).filter(|_| !any(body, &|it| sets(it, operand)))
}

/// What `operand` is a copy of.
fn original<'a>(body: &'a [Statement], operand: &'a Operand) -> &'a Operand {
    match direct_definition(body, operand) {
        Some(Statement { op, args, .. }) if op == "copy" && args.len() == 1 => original(body, &args[0]),
        _ => operand,
    }
}

fn definition<'a>(body: &'a [Statement], operand: &'a Operand) -> Option<&'a Statement> {
    direct_definition(body, original(body, operand))
}

/// Whether a thread can leave the enclosing loop here.
pub fn has_break(statement: &Statement) -> bool {
    statement.op == "break" || statement.op == "if" && statement.blocks.iter().flatten().any(has_break)
}
