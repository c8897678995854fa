//! Turns the words after `sweep` into tests. An operation or a closure becomes a suite of one.

use super::Options;
use crate::{
    base::Source,
    check::Path,
    cli::{CliError, arguments::Choice, console::Console},
    data::Type,
    ir::Op,
    probe::Chosen,
    report::words::list,
};
use std::sync::Arc;

/// A test, and the text of its suite if no file holds that.
pub(super) type Subject = (Chosen, Option<Arc<Source>>);

pub(super) fn subjects(options: &Options, console: &mut Console) -> Result<Vec<Subject>, CliError> {
    let (ty, mut subjects) = (options.ty, Vec::new());
    let is_unary = |op: &&Op| op.info().arity == 1 && op.info().domain.contains(ty);
    let unary: Vec<&str> = Op::ALL.iter().filter(is_unary).map(|op| op.name()).collect();
    let words: Vec<String> = match &options.subjects[..] {
        [] => unary.iter().map(|&name| name.into()).collect(),
        given => given.to_vec(),
    };
    for word in &words {
        if let Some((code, arity)) = function(word) {
            subjects.push(generated(word, &code, arity, options)?);
        } else if !std::path::Path::new(word).exists() {
            return Err(CliError::Usage(format!(
                "`{word}` is no operation, closure or suite\nFix: give a file, a closure such as '|x| 1.0 / sqrt(x)', or an operation such as: {}",
                list(&unary)
            )));
        } else if options.against.is_some() || options.ftz || ty != Type::F32 {
            return Err(CliError::Usage(
                "a suite's check has its own types and answer\nFix: leave out `--type`, `--ftz` and `--against`, and give the check an `oracle`".into(),
            ));
        } else {
            let choice = Choice { roots: vec![word.into()], filter: options.filter.clone(), ..options.choice() };
            subjects.extend(
                console.survey(&choice, Some(vec![Path::Emulator]))?.tests.into_iter().map(|test| (test, None)),
            );
        }
    }
    Ok(subjects)
}

/// What `elementwise` takes for the word, and how many operands that has.
fn function(word: &str) -> Option<(String, usize)> {
    match word.trim_start().strip_prefix('|').and_then(|rest| rest.split_once('|')) {
        Some((parameters, _)) => Some((word.into(), parameters.split(',').count())),
        None => Op::named(word, 1).map(|op| (format!("\"{op}\""), op.info().arity)),
    }
}

fn generated(word: &str, code: &str, arity: usize, options: &Options) -> Result<Subject, CliError> {
    let (ty, ftz) = (options.ty.constant_name(), options.ftz);
    let oracle = match options.against.as_deref() {
        None => None,
        Some("f64") => {
            let names = Vec::from_iter((0..arity).map(|operand| format!("x{operand}")));
            let widened = list(names.iter().map(|name| format!("cast({name}, F64)")));
            let callee = if code.starts_with('"') { format!("Fn({code})") } else { format!("({code})") };
            Some(format!("|{}| cast({callee}.call({widened}), {ty})", list(&names)))
        }
        Some(other) => Some(function(other).map(|(code, _)| code).ok_or_else(|| {
            CliError::Usage(format!("`--against` cannot be `{other}`\nFix: give `f64`, an operation or a closure"))
        })?),
    };
    let launch = |code: &str| format!("elementwise(\n{code},\noperands, #{{ ftz: {ftz} }})");
    let oracle = oracle.map(|code| format!("oracle: {}", launch(&code))).unwrap_or_default();
    let name = format!("{word} in {}{}", options.ty, if ftz { ", flushed" } else { "" });
    // The length is one that a closure is unlikely to compare anything with.
    let operands = list((0..arity).map(|_| format!("corpus::patterns({ty}, 1021)")));
    let text = format!(
        "test({}, || {{ let operands = [{operands}]; check({}, #{{ {oracle} }}); }});",
        serde_json::json!(name),
        launch(code)
    );
    let source = Source::new("the command line", text);
    Ok((Chosen { file: source.path.clone(), name, index: 0 }, Some(source)))
}
