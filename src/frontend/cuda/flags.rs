//! The compiler flags that are passed on. Others can write files or start programs, which a script must not.

use crate::frontend::{Architecture, Error, Result};
use serde::Serialize;
use std::path::{Path, PathBuf};

/// Each list holds names without their dashes.
const FOR_BOTH: &str = "G device-debug lineinfo generate-line-info dopt O O0 O1 O2 O3 Ofc Ofast-compile maxrregcount ftz \
    prec-sqrt prec-div fmad use_fast_math use-fast-math extra-device-vectorization std w disable-warnings restrict diag-error \
    diag-suppress diag-warn ewp extensible-whole-program";
const FOR_NVRTC: &str = "builtin-move-forward builtin-initializer-list default-device device-as-default-execution-space \
    device-int128 device-float128 minimal no-source-include modify-stack-limit dw";
/// nvcc is always given these, and NVRTC needs none of them.
const IMPLIED: &str = "expt-relaxed-constexpr extended-lambda expt-extended-lambda";
/// These take a value, which a command line may give as the next word.
const WITH_VALUE: &str = "D define-macro U undefine-macro I include-path isystem system-include include pre-include arch \
    gpu-architecture gencode generate-code std maxrregcount ftz prec-sqrt prec-div fmad dopt diag-error diag-suppress diag-warn";

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Macro {
    /// `NAME` or `NAME=TEXT`.
    Define(String),
    Undefine(String),
}

#[derive(Clone, Default, Serialize)]
pub struct Flags {
    pub macros: Vec<Macro>,
    pub includes: Vec<PathBuf>,
    /// Their headers do not count as the user's own.
    pub system_includes: Vec<PathBuf>,
    pub pre_includes: Vec<PathBuf>,
    pub architecture: Option<Architecture>,
    /// Each is one word, such as `-std=c++20`, with no character that a shell would act on.
    pub(super) others: Vec<String>,
}

/// A flag's name without its dashes, and its value.
fn split(flag: &str) -> Option<(&str, Option<&str>)> {
    let bare = flag.strip_prefix('-')?;
    if bare.starts_with(['D', 'U', 'I']) && bare.len() > 1 {
        return Some((&bare[..1], Some(bare[1..].trim_start_matches([' ', '=']))));
    }
    let bare = bare.trim_start_matches('-');
    Some(bare.split_once(['=', ' ']).map_or((bare, None), |(name, value)| (name, Some(value.trim()))))
}

/// Whether a command line gives this flag's value in the next word.
pub(super) fn awaits_value(flag: &str) -> bool {
    matches!(split(flag), Some((name, None)) if is_among(name, WITH_VALUE))
}

/// nvcc starts its tools through a shell, and splits its values at commas.
pub(super) fn is_plain_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=./".contains(c))
}

impl Flags {
    /// Takes one flag, written `-name` or `-name=value`. A path in it is from the first of `folders` that has it.
    pub fn add(&mut self, flag: &str, folders: &[&Path]) -> Result<()> {
        let refused = || {
            Error::mistake(
                format!("the compiler flag `{flag}` is not supported"),
                "use flags that only decide how code is compiled, each written `-name` or `-name=value`",
            )
        };
        let path = |value: &str| {
            let mut places = folders.iter().map(|folder| folder.join(value));
            let place = places.clone().find(|place| place.exists()).or_else(|| places.next());
            place.and_then(|place| std::path::absolute(place).ok()).ok_or_else(refused)
        };
        let has_one_line = !flag.contains(['\n', '\r', '\0']) && !flag.ends_with('\\');
        match split(flag).filter(|_| has_one_line).ok_or_else(refused)? {
            ("D" | "define-macro", Some(text)) => self.macros.push(Macro::Define(text.into())),
            ("U" | "undefine-macro", Some(name)) => self.macros.push(Macro::Undefine(name.into())),
            ("I" | "include-path", Some(value)) => self.includes.push(path(value)?),
            ("isystem" | "system-include", Some(value)) => self.system_includes.push(path(value)?),
            // One that is not in the folder is looked for like any header.
            ("include" | "pre-include", Some(value)) => {
                self.pre_includes.push(Some(path(value)?).filter(|path| path.exists()).unwrap_or(value.into()))
            }
            ("arch" | "gpu-architecture", Some(value)) => {
                self.architecture = Some(Architecture::parse(value).ok_or_else(refused)?)
            }
            ("Xptxas" | "ptxas-options", Some(level @ ("-O0" | "-O1" | "-O2" | "-O3" | "-v"))) => {
                self.others.push(format!("--ptxas-options={level}"))
            }
            (name, None) if is_among(name, IMPLIED) => {}
            (_, Some(value)) if value.starts_with('-') => return Err(refused()),
            (name, value) if is_among(name, FOR_BOTH) || is_among(name, FOR_NVRTC) => {
                let dashes = if flag.starts_with("--") { "--" } else { "-" };
                let word = format!("{dashes}{name}{}", value.map(|value| format!("={value}")).unwrap_or_default());
                self.others.push(Some(word).filter(|word| word.split(',').all(is_plain_word)).ok_or_else(refused)?);
            }
            _ => return Err(refused()),
        }
        Ok(())
    }

    pub fn include(&mut self, folder: &Path) {
        self.includes.push(std::path::absolute(folder).unwrap_or_else(|_| folder.into()));
    }

    /// These, and then `later`, which win where the two differ.
    pub fn followed_by(mut self, later: Self) -> Self {
        let name = |text: &String| text.split(['=', '(']).next().unwrap_or_default().to_owned();
        let defined = |it: &Macro| if let Macro::Define(text) = it { Some(name(text)) } else { None };
        self.macros
            .retain(|it| defined(it).is_none() || later.macros.iter().all(|other| defined(other) != defined(it)));
        self.others.retain(|flag| split(flag).is_none_or(|(name, _)| !later.has(&[name])));
        self.macros.extend(later.macros);
        self.includes.splice(..0, later.includes);
        self.system_includes.extend(later.system_includes);
        self.pre_includes.extend(later.pre_includes);
        self.others.extend(later.others);
        Self { architecture: later.architecture.or(self.architecture), ..self }
    }

    pub(super) fn has(&self, names: &[&str]) -> bool {
        self.others.iter().any(|flag| split(flag).is_some_and(|(name, _)| names.contains(&name)))
    }

    pub(super) fn remove(&mut self, names: &[&str]) {
        self.others.retain(|flag| split(flag).is_some_and(|(name, _)| !names.contains(&name)));
    }

    pub(super) fn others_for_nvcc(&self) -> impl Iterator<Item = String> {
        let known = self.others.iter().filter(|flag| split(flag).is_some_and(|(name, _)| !is_among(name, FOR_NVRTC)));
        known.map(|flag| flag.replace("use-fast-math", "use_fast_math"))
    }

    /// As a script's `flags` gives them, but for the folders of `includes`.
    pub fn words(&self) -> Vec<String> {
        let macros = self.macros.iter().map(Macro::flag);
        let system = self.system_includes.iter().map(|folder| format!("-isystem={}", folder.display()));
        let first = self.pre_includes.iter().map(|file| format!("--pre-include={}", file.display()));
        let architecture = self.architecture.map(|it| format!("-arch=compute_{it}"));
        self.others.iter().cloned().chain(macros).chain(system).chain(first).chain(architecture).collect()
    }
}

impl Macro {
    pub(super) fn flag(&self) -> String {
        match self {
            Self::Define(text) => format!("-D{text}"),
            Self::Undefine(name) => format!("-U{name}"),
        }
    }

    pub(super) fn directive(&self) -> String {
        match self {
            Self::Define(text) => {
                let (name, value) = text.split_once('=').unwrap_or((text, "1"));
                format!("#define {name} {value}\n")
            }
            Self::Undefine(name) => format!("#undef {name}\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_that_start_programs_or_write_files_are_refused() {
        let takes = |flag| Flags::default().add(flag, &[Path::new("")]).is_ok();
        let harmless = ["-G", "--use_fast_math", "-std=c++20", "-DN=$(x)", "-I inc", "-Xptxas -O1", "--fmad false"];
        assert_eq!(harmless.map(takes), [true; 7]);
        let harmful =
            ["-ccbin=x", "-o=x", "--keep", "-Xcompiler=-B.", "-optf=x", "-std=$(x)", "-w -o x", "-DN=1\n#x", "x"];
        assert_eq!(harmful.map(takes), [false; 9]);
    }
}
