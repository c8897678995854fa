//! `emit`: runs the tests on the reference, to learn which kernels they launch, and prints those.

use super::{
    CliError,
    arguments::{EmitOptions, Form},
};
use crate::{
    base::write_whole,
    check::Path,
    finding::Finding,
    report::Reporter,
    runner::{self, Event, Exit, Listing, Mode, TestResult},
    script::NOTHING_CHECKED,
};
use std::{
    collections::HashSet,
    io::{self, Write},
};

pub(super) fn emit(options: &EmitOptions) -> Result<Exit, CliError> {
    if options.choice.execution.json.is_some() {
        return Err(CliError::Usage("`emit` writes no JSON\nFix: use `--out FOLDER` to get files".into()));
    }
    let plan = runner::Plan { jobs: 1, ..options.choice.plan(Mode::Emit, Some(vec![Path::Reference])) };
    let (mut seen, mut reporter) = (HashSet::new(), Reporter::new(Box::new(anstream::stderr()), false));
    let mut has_mistake = false;
    let (summary, _) =
        runner::run(&plan, &Vec::from_iter(runner::discover(&options.choice.roots)?), &mut |event| match event {
            Event::Test(result) => {
                let mut fresh =
                    result.listings.iter().filter(|listing| seen.insert(blake3::hash(listing.ptx.as_bytes())));
                fresh.try_for_each(|listing| print(options, result, listing))?;
                // On the reference alone nothing is compared, which is no mistake here.
                let is_mistake =
                    |finding: &Finding| finding.kind().is_mistake() && finding.to_string() != NOTHING_CHECKED;
                if result.findings().iter().any(is_mistake) {
                    has_mistake = true;
                    reporter.report(event)?;
                }
                Ok(())
            }
            Event::NotLoaded { .. } => reporter.report(event),
            _ => Ok(()),
        })?;
    reporter.print_failures()?;
    if seen.is_empty() {
        return Err(CliError::Usage(
            "no chosen test launches a scripted kernel\nFix: check the paths and `--filter`".into(),
        ));
    }
    Ok(if summary.not_loaded > 0 {
        Exit::NothingToTrust
    } else if has_mistake {
        Exit::Failed
    } else {
        Exit::Passed
    })
}

fn print(options: &EmitOptions, test: &TestResult, listing: &Listing) -> io::Result<()> {
    for form in &options.forms {
        let (text, title, extension) = match form {
            Form::Ir => (&listing.ir, "IR", "ir"),
            Form::Ptx => (&listing.ptx, "PTX", "ptx"),
            Form::Cuda => (&listing.cuda, "CUDA C++", "cu"),
        };
        let Some(folder) = &options.out else {
            writeln!(io::stdout(), "// {title} for {:?}\n{text}", test.name)?;
            continue;
        };
        let stem: String =
            test.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(80).collect();
        let path = folder.join(format!("{stem}-{:.8}.{extension}", blake3::hash(listing.ptx.as_bytes()).to_hex()));
        write_whole(&path, text.as_bytes())?;
        writeln!(io::stdout(), "{}", path.display())?;
    }
    Ok(())
}
