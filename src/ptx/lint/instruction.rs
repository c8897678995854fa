//! One instruction against the forms of its opcode.

use super::{
    form::{self, Form, Opcode, Word, Words},
    operand::Operands,
    report::{Checked, Problem, nearest, require},
    rule::{Presence, Rule, Shape},
    scope::{Scope, Value},
    suggest,
    types::Type,
};
use crate::ptx::syntax::{Instruction, Operand};

/// An opcode with its modifiers, which are the instruction's own or ones tried in their place.
#[derive(Clone, Copy)]
pub struct Spelling<'a> {
    pub opcode: &'a str,
    pub modifiers: &'a [&'a str],
}

impl std::fmt::Display for Spelling<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}", self.opcode)?;
        self.modifiers.iter().try_for_each(|modifier| write!(f, ".{modifier}"))?;
        write!(f, "`")
    }
}

/// How far an instruction got with a form whose modifiers it has. The furthest is the one reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Count,
    /// The operand's index, and whether it at least has the rule's outline.
    Operand(usize, bool),
    Gate,
}

/// How much of an instruction that passes was checked.
pub enum Coverage {
    Full,
    /// With the warning that says so.
    Partial(Problem),
}

pub fn check(instruction: &Instruction, scope: &Scope) -> Checked<Coverage> {
    let (name, (major, minor)) = (&instruction.opcode, scope.target.version);
    let unchecked = |why: &str| {
        let message = format!("`{}` was not checked: {why}", instruction.spelling());
        Coverage::Partial(Problem::new(message, "Check it with `ptxas`."))
    };
    // The emulator refuses such an instruction by name, if a thread gets there.
    let may_be_new = |word: &str| scope.target.may_have_unknown_forms() && !form::is_known_word(word);
    let too_new = || Ok(unchecked(&format!("the lint does not know it, but PTX {major}.{minor} may have it")));
    let Some(opcode) = Opcode::named(name) else {
        let fix = match nearest(name, form::opcodes().map(|name| name as &str)) {
            Some(near) => format!("Did you mean `{near}`?"),
            None if may_be_new(name) => return too_new(),
            None => "Check its spelling in the PTX ISA.".to_owned(),
        };
        return Err(Problem::new(format!("`{name}` is not a PTX instruction"), fix));
    };
    if let Some((guard, _)) = &instruction.guard {
        let is_predicate = matches!(
            scope.value(guard)?,
            Value::Register { ty: Type::PREDICATE, .. } | Value::Special { ty: Type::PREDICATE, .. }
        );
        require!(
            is_predicate,
            "the guard `{guard}` is not a predicate",
            "Set a `.pred` register with `setp`, and use that."
        )?;
    }
    let modifiers: Vec<&str> = instruction.modifiers.iter().map(String::as_str).collect();
    let lacks_aligned = name == "wmma" && scope.target.version >= (6, 3) && !modifiers.contains(&"aligned");
    require!(!lacks_aligned, "`wmma` needs `.aligned` from PTX 6.3 on", "Write `.sync.aligned`.")?;
    let spelling = Spelling { opcode: name, modifiers: &modifiers };
    match check_spelled(instruction, spelling, opcode, scope) {
        Some(Ok(form)) if form.is_open() && name != "call" => Ok(unchecked("the lint knows only its outline")),
        Some(outcome) => outcome.map(|_| Coverage::Full),
        None if modifiers.iter().any(|modifier| may_be_new(modifier)) => too_new(),
        None => Err(suggest::explain(spelling, opcode, |other| {
            check_spelled(instruction, other, opcode, scope).map(|outcome| outcome.map(drop))
        })),
    }
}

/// The form that the instruction has. `None` when no form has these modifiers.
fn check_spelled<'o>(
    instruction: &Instruction,
    spelling: Spelling,
    opcode: &'o Opcode,
    scope: &Scope,
) -> Option<Checked<&'o Form>> {
    let words: Vec<Word> = spelling.modifiers.iter().map(|modifier| opcode.word(modifier)).collect();
    let present = words.iter().fold(0, |all, word| all | word.bit);
    let mut furthest: Option<(Progress, Problem)> = None;
    for form in opcode.forms.iter().filter(|form| form.matches(&words)) {
        let Err(failure) = check_form(instruction, spelling, form, present, scope) else { return Some(Ok(form)) };
        if furthest.as_ref().is_none_or(|(progress, _)| *progress < failure.0) {
            furthest = Some(failure);
        }
    }
    furthest.map(|(_, problem)| Err(problem))
}

fn check_form(
    instruction: &Instruction,
    spelling: Spelling,
    form: &Form,
    present: Words,
    scope: &Scope,
) -> Result<(), (Progress, Problem)> {
    let rules = rules_for(instruction.operands.len(), spelling, form, present).map_err(|it| (Progress::Count, it))?;
    let operands = Operands::new(spelling, instruction.guard.is_some(), scope);
    for (index, (operand, rule)) in instruction.operands.iter().zip(rules).enumerate() {
        operands.check(operand, rule).map_err(|mut problem| {
            problem.message = format!("{}, in operand {} of {spelling}", problem.message, index + 1);
            let wants_braces = matches!(rule.shape, Shape::Packed | Shape::Vector(..));
            (Progress::Operand(index, wants_braces == matches!(operand, Operand::Vector(_))), problem)
        })?;
    }
    let mut used = form.gated_words.iter().filter(|(bit, ..)| bit & present != 0);
    form.gate
        .admit(scope.target, || spelling.to_string())
        .and_then(|()| {
            used.try_for_each(|(_, word, gate)| gate.admit(scope.target, || format!("`.{word}` in {spelling}")))
        })
        .map_err(|problem| (Progress::Gate, problem))
}

/// The rule of each of `given` operands. Optional ones are filled from the left.
fn rules_for<'f>(
    given: usize,
    spelling: Spelling,
    form: &'f Form,
    present: Words,
) -> Checked<impl Iterator<Item = &'f Rule>> {
    let is_required = move |rule: &Rule| match rule.presence {
        Presence::Always => rule.shape != Shape::Rest,
        Presence::With(words) => words & present != 0,
        Presence::Optional => false,
    };
    let least = form.rules.iter().filter(|rule| is_required(rule)).count();
    let most = least + form.rules.iter().filter(|rule| rule.presence == Presence::Optional).count();
    let rest = form.rules.last().filter(|rule| rule.shape == Shape::Rest);
    if given < least || given > most && rest.is_none() {
        let wanted = match (rest, most - least) {
            (Some(_), _) => format!("at least {least} operands"),
            (None, 0) if least == 1 => "1 operand".to_owned(),
            (None, 0) => format!("{least} operands"),
            (None, _) => format!("{least} or {most} operands"),
        };
        return Err(Problem::new(format!("{spelling} takes {wanted}, and has {given}"), format!("Give it {wanted}.")));
    }
    let mut spare = given - least;
    let listed = form.rules.iter().filter(move |rule| {
        let takes_spare = rule.presence == Presence::Optional && spare > 0;
        spare -= usize::from(takes_spare);
        takes_spare || is_required(rule)
    });
    Ok(listed.chain(rest.into_iter().cycle()))
}
