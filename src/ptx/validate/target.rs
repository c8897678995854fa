//! PTX versions and GPU targets, and whether they pass a feature's gate.

use super::report::{Checked, Report};
use crate::ptx::{
    invalid,
    isa::{Gate, Version},
    syntax::Header,
};

/// The last minor version of each major one, from 1.x on, that this lint has heard of. Later versions are read with a warning.
const LAST_MINOR: [u32; 9] = [5, 3, 2, 3, 1, 5, 8, 8, 5];
const NEWEST: Version = (LAST_MINOR.len() as u32, LAST_MINOR[LAST_MINOR.len() - 1]);
/// The table has every form of this version. A later one may have forms that the table lacks.
const TABULATED: Version = (9, 0);

/// Each target with the version that introduced it.
#[rustfmt::skip]
const TARGETS: &[(&str, Version)] = &[
    ("10", (1, 0)), ("11", (1, 0)), ("12", (1, 2)), ("13", (1, 2)), ("20", (2, 0)), ("21", (2, 0)),
    ("30", (3, 0)), ("32", (4, 0)), ("35", (3, 1)), ("37", (4, 1)), ("50", (4, 0)), ("52", (4, 1)), ("53", (4, 2)),
    ("60", (5, 0)), ("61", (5, 0)), ("62", (5, 0)), ("70", (5, 1)), ("72", (6, 1)), ("75", (6, 3)),
    ("80", (7, 0)), ("86", (7, 1)), ("87", (7, 4)), ("88", (7, 3)), ("89", (7, 8)), ("90", (7, 8)), ("90a", (8, 0)),
    ("100", (8, 6)), ("100a", (8, 6)), ("100f", (8, 8)), ("101", (8, 6)), ("101a", (8, 6)), ("101f", (8, 8)),
    ("103", (8, 8)), ("103a", (8, 8)), ("103f", (8, 8)), ("110", (9, 0)), ("110a", (9, 0)), ("110f", (9, 0)),
    ("120", (8, 7)), ("120a", (8, 7)), ("120f", (8, 8)), ("121", (8, 8)), ("121a", (8, 8)), ("121f", (8, 8)),
];
const OPTIONS: [&str; 4] = ["debug", "texmode_unified", "texmode_independent", "map_f64_to_f32"];

#[derive(Clone, Copy)]
pub struct Target {
    pub version: Version,
    pub sm: u32,
    /// Whether it ends in `a` or `f`, and so has features that later GPUs may lack.
    pub is_specific: bool,
}

impl Target {
    /// Checks the module's header. Where that is wrong the result is generous, so one mistake is reported once.
    pub fn of(header: &Header, report: &mut Report) -> Self {
        let mut target = Self { version: header.version, sm: 90, is_specific: true };
        let (major, minor) = header.version;
        let last_minor = LAST_MINOR.get((major as usize).wrapping_sub(1));
        if header.version > NEWEST {
            let message = format!("PTX {major}.{minor} is newer than any version that the lint knows");
            report.warn(header.version_line, invalid(message, "Check the version, or update vyre-script."));
        } else if last_minor.is_none_or(|&last| minor > last) {
            let problem = invalid(format!("PTX {major}.{minor} is not a known version"), "Use one such as 8.0.");
            report.refuse(header.version_line, problem);
            target.version = NEWEST;
        }
        let mut gpus = header.targets.iter().filter(|word| !OPTIONS.contains(&word.as_str())).peekable();
        if gpus.peek().is_none() {
            report.refuse(header.target_line, invalid("`.target` names no GPU", "Add one, such as `sm_80`."));
        }
        for gpu in gpus {
            match target.select(gpu) {
                Err(problem) if target.may_have_unknown_forms() && target.select_newer(gpu).is_some() => {
                    report.warn(header.target_line, problem);
                }
                outcome => report.check(header.target_line, outcome),
            }
        }
        if header.address_size != 64 {
            let problem = invalid(
                format!("addresses of {} bits are not supported", header.address_size),
                "Write `.address_size 64`.",
            );
            report.refuse(header.target_line, problem);
        }
        target
    }

    pub fn may_have_unknown_forms(self) -> bool {
        self.version > TABULATED
    }

    /// For a GPU that came out after the lint. `None` if `gpu` is not spelt like one.
    fn select_newer(&mut self, gpu: &str) -> Option<()> {
        let name = gpu.strip_prefix("sm_")?;
        self.sm = name.trim_end_matches(['a', 'f']).parse().ok().filter(|&sm| sm > 100)?;
        self.is_specific = name.ends_with(['a', 'f']);
        Some(())
    }

    fn select(&mut self, gpu: &str) -> Checked {
        let number = gpu.strip_prefix("sm_").or_else(|| gpu.strip_prefix("compute_"));
        let Some(&(name, version)) = TARGETS.iter().find(|(name, _)| Some(*name) == number) else {
            return Err(invalid(format!("`{gpu}` is not a known target"), "Name one such as `sm_80` or `sm_90`."));
        };
        self.sm = name.trim_end_matches(['a', 'f']).parse().unwrap_or(self.sm);
        self.is_specific = name.ends_with(['a', 'f']);
        Gate::Since(version, 0).admit(*self, || format!("`{gpu}`"))
    }
}

impl Gate {
    pub(super) fn admit(self, target: Target, feature: impl FnOnce() -> String) -> Checked {
        let (version, sm, suffix, reached) = match self {
            Self::Since(version, sm) => (version, sm, " or later", target.sm >= sm),
            Self::Only(version, sm) => (version, sm, "a", target.sm == sm && target.is_specific),
            Self::Specific(version, sm) => (version, sm, "a", target.sm >= sm && target.is_specific),
            Self::Lockstep if target.sm >= 70 && target.version >= (6, 4) => {
                let fix = "Add `.sync`, and the mask of the lanes that take part as the last operand.";
                return Err(invalid(format!("{} was removed in sm_70", feature()), fix));
            }
            Self::Until(last @ (major, minor)) if target.version > last => {
                let message = format!("{} was removed after PTX {major}.{minor}", feature());
                return Err(invalid(message, "Look up what replaced it in the PTX ISA."));
            }
            Self::Open | Self::Lockstep | Self::Until(_) => return Ok(()),
        };
        if !reached {
            let message = format!("{} needs sm_{sm}{suffix}, and the target is sm_{}", feature(), target.sm);
            Err(invalid(message, format!("Set `.target` to sm_{sm}{suffix}, or do without it.")))
        } else if target.version < version {
            let ((major, minor), (has_major, has_minor)) = (version, target.version);
            let message = format!("{} needs PTX {major}.{minor}, and the file is {has_major}.{has_minor}", feature());
            Err(invalid(message, format!("Write `.version {major}.{minor}` or later.")))
        } else {
            Ok(())
        }
    }
}
