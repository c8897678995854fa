//! One instruction against the forms of its opcode.

use super::{
    call,
    operand::Operands,
    operand_type::OperandType,
    report::{Checked, nearest, require},
    scope::{Scope, Value},
    suggest,
};
use crate::{
    finding::Finding,
    ptx::{
        Instruction, Operand, invalid,
        isa::{
            Effect, Modifier, Opcode,
            form::{self, Form, Forms, Word, Words},
            rule::{Presence, Rule, Shape},
        },
        module::Reference,
        syntax::{self, Guard, Span},
    },
};
use smallvec::SmallVec;

/// An opcode with its modifiers, which are the instruction's own or ones tried in their place.
#[derive(Clone, Copy, derive_more::Display)]
#[display("`{}`", [&[*opcode], *modifiers].concat().join("."))]
pub struct Spelling<'a> {
    pub opcode: &'a str,
    pub modifiers: &'a [&'a str],
}

/// How far an instruction got with a form whose modifiers it has. The furthest is the one reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Count,
    /// The operand's index, and whether it at least has the rule's outline.
    Operand(usize, bool),
    Gate,
}

/// Also gives a warning if the instruction could not be checked in full.
pub fn resolve(written: &syntax::Instruction, scope: &Scope) -> Checked<(Instruction, Option<Finding>)> {
    let words = SmallVec::<[_; 8]>::from_iter(written.words.iter().map(|word| scope.syntax.text(word)));
    let spelling @ Spelling { opcode: name, modifiers } = Spelling { opcode: words[0], modifiers: &words[1..] };
    let unknown = Instruction {
        guard: written.guard.as_ref().map(|guard| resolve_guard(guard, scope)).transpose()?,
        span: written.span.clone(),
        words: written.words[0].start..written.words[words.len() - 1].end,
        line: written.line,
        ..Instruction::default()
    };
    let unchecked = |why: &str| Some(invalid(format!("{spelling} was not checked: {why}"), "Check it with `ptxas`."));
    // The emulator refuses such an instruction by name, if a thread gets there.
    let may_be_new = |word: &str| scope.target.may_have_unknown_forms() && !form::is_known_word(word);
    let (major, minor) = scope.target.version;
    let too_new = || unchecked(&format!("the lint does not know it, but PTX {major}.{minor} may have it"));
    let Some(forms) = Forms::of(name) else {
        let fix = match nearest(name, form::opcodes().map(|name| name as &str)) {
            Some(near) => format!("Did you mean `{near}`?"),
            None if may_be_new(name) => return Ok((unknown, too_new())),
            None => "Check its spelling in the PTX ISA.".to_owned(),
        };
        return Err(invalid(format!("`{name}` is not a PTX instruction"), fix));
    };
    let lacks_aligned =
        forms.opcode == Opcode::Wmma && scope.target.version >= (6, 3) && !modifiers.contains(&"aligned");
    require!(!lacks_aligned, "`wmma` needs `.aligned` from PTX 6.3 on", "Write `.sync.aligned`.")?;

    let operands = resolve_operands(written, spelling, forms, scope);
    let candidate = Candidate { forms, is_guarded: unknown.guard.is_some(), operands: &operands, scope };
    let (form, instruction) = match candidate.check(spelling) {
        Some(outcome) => outcome?,
        None if modifiers.iter().any(|modifier| may_be_new(modifier)) => return Ok((unknown, too_new())),
        None => return Err(suggest::explain(spelling, forms, |other| candidate.check(other).map(|it| it.map(drop)))),
    };
    let Instruction { opcode, modifiers, effect, operand_types, .. } = instruction;
    let mut instruction = Instruction { opcode, modifiers, effect, operand_types, operands: operands?, ..unknown };
    if effect == Effect::Call {
        instruction.effect = call::check(&instruction.operands, scope)?;
    }
    let is_partial = form.is_open() && effect != Effect::Call;
    Ok((instruction, is_partial.then(|| unchecked("the lint knows only its outline")).flatten()))
}

fn resolve_guard(guard: &Guard<Span>, scope: &Scope) -> Checked<Guard<Reference>> {
    let (name, predicate) = (scope.syntax.text(&guard.predicate), scope.resolve(&guard.predicate)?);
    let is_predicate = matches!(scope.value(&predicate), Value::Register { ty, .. } | Value::Special { ty, .. } if ty == OperandType::PREDICATE);
    require!(
        is_predicate,
        "the guard `{name}` is not a predicate",
        "Set a `.pred` register with `setp`, and use that."
    )?;
    Ok(Guard { predicate, is_negated: guard.is_negated })
}

fn resolve_operands(
    written: &syntax::Instruction,
    spelling: Spelling,
    forms: &Forms,
    scope: &Scope,
) -> Checked<Vec<Operand>> {
    let is_video = forms.forms.iter().any(|form| form.effect == Effect::Video);
    let resolve = |span: &Span| {
        let name = scope.syntax.text(span);
        let is_missing_label = forms.opcode == Opcode::Bra && scope.find(name).is_none();
        require!(!is_missing_label, "there is no label `{name}`", "Add `{name}:` to this block or one around it.")?;
        require!(
            forms.opcode == Opcode::Vmad || !name.starts_with('-'),
            "a register cannot be negated",
            "Use `neg` first."
        )?;
        let reference = scope.resolve(span)?;
        require!(
            is_video || reference.selector.is_none(),
            "`{name}` picks a part of a register",
            "Only the video instructions can; use `bfe` or `prmt`."
        )?;
        Ok(reference)
    };
    let operands = written.operands.iter().enumerate();
    operands.map(|(index, operand)| operand.try_map(&resolve).map_err(|it| in_operand(it, index, spelling))).collect()
}

fn in_operand(problem: Finding, index: usize, spelling: Spelling) -> Finding {
    invalid(format!("{problem}, in operand {} of {spelling}", index + 1), problem.fix.unwrap_or_default())
}

/// An instruction apart from its modifiers.
struct Candidate<'a> {
    forms: &'static Forms,
    is_guarded: bool,
    operands: &'a Checked<Vec<Operand>>,
    scope: &'a Scope<'a>,
}

impl Candidate<'_> {
    /// The form that it has, and what that says of it. `None` when no form has these modifiers.
    fn check(&self, spelling: Spelling) -> Option<Checked<(&'static Form, Instruction)>> {
        let words: SmallVec<[Word; 8]> = spelling.modifiers.iter().map(|modifier| self.forms.word(modifier)).collect();
        let present = words.iter().fold(0, |all, word| all | word.bit);
        let mut failures = Vec::new();
        for form in self.forms.forms.iter().filter(|form| form.matches(&words)) {
            match self.check_form(spelling, words.iter().map(|word| word.modifier).collect(), form, present) {
                Ok(instruction) => return Some(Ok((form, instruction))),
                Err(failure) => failures.push(failure),
            }
        }
        failures.into_iter().rev().max_by_key(|(progress, _)| *progress).map(|(_, problem)| Err(problem))
    }

    fn check_form(
        &self,
        spelling: Spelling,
        modifiers: SmallVec<[Modifier; 8]>,
        form: &Form,
        present: Words,
    ) -> Result<Instruction, (Progress, Finding)> {
        let &Self { forms: &Forms { opcode, .. }, is_guarded, scope, .. } = self;
        let operands = self.operands.as_ref().map_err(|problem| (Progress::Count, problem.clone()))?;
        let rules = rules_for(operands.len(), spelling, form, present).map_err(|it| (Progress::Count, it))?;
        let context = Operands { opcode, modifiers: &modifiers, spelling, is_guarded, scope };
        let check = |(index, (operand, rule)): (usize, (&Operand, &Rule))| {
            context.check(operand, rule).map(|()| context.type_of(rule)).map_err(|problem| {
                let has_outline =
                    matches!(rule.shape, Shape::Packed | Shape::Vector(..)) == matches!(operand, Operand::Vector(_));
                (Progress::Operand(index, has_outline), in_operand(problem, index, spelling))
            })
        };
        let operand_types = operands.iter().zip(rules).enumerate().map(check).collect::<Result<_, _>>()?;
        form.gate.admit(scope.target, || spelling.to_string()).map_err(|problem| (Progress::Gate, problem))?;
        for (_, word, gate) in form.gated_words.iter().filter(|(bit, ..)| bit & present != 0) {
            gate.admit(scope.target, || format!("`.{word}` in {spelling}"))
                .map_err(|problem| (Progress::Gate, problem))?;
        }
        Ok(Instruction { opcode, modifiers, effect: form.effect, operand_types, ..Instruction::default() })
    }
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
        return Err(invalid(format!("{spelling} takes {wanted}, and has {given}"), format!("Give it {wanted}.")));
    }
    let mut spare = given - least;
    let listed = form.rules.iter().filter(move |rule| {
        let takes_spare = rule.presence == Presence::Optional && spare > 0;
        spare -= usize::from(takes_spare);
        takes_spare || is_required(rule)
    });
    Ok(listed.chain(rest.into_iter().cycle()))
}
