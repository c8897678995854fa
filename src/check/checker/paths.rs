//! The paths that a check runs on.

use crate::{
    backend::Route,
    check::{CheckContext, Checked, Failure, Path, Run},
};
use itertools::Itertools;

/// Each list is in the order of running, and one of them may be empty.
pub(super) struct Paths {
    pub own: Vec<Path>,
    pub backend: Vec<Path>,
}

impl CheckContext {
    /// `asked` are those that the check names.
    pub(super) fn choose_paths(&mut self, run: &Run, asked: Option<Vec<Path>>) -> Checked<Paths> {
        let is_only_foreign = run.steps.iter().all(|step| step.kernel.foreign().is_some());
        if let Some(path) = asked.iter().flatten().find(|path| path.is_backend() && is_only_foreign) {
            self.require_known(*path)?;
            let message = format!("`{path}` is a back end's path, which does not run a kernel from a file");
            return Err(Failure::mistake(message, "name one of our own paths, such as `emulator`"));
        }
        let is_left_out = |path| asked.as_ref().is_some_and(|asked| !asked.contains(path));
        self.tally.overrules_paths |= self.paths.iter().flatten().any(is_left_out);
        let chosen = asked.or_else(|| self.paths.clone()).map_or_else(|| self.default_paths(run), Ok)?;
        chosen.iter().try_for_each(|&path| self.require_known(path))?;
        if chosen.iter().any(|path| path.is_on_gpu()) {
            self.devices.gpu()?;
        }
        let (mut backend, mut own): (Vec<Path>, Vec<Path>) = chosen.into_iter().partition(|path| path.is_backend());
        if run.is_scripted() {
            for paths in [&mut own, &mut backend].into_iter().filter(|paths| !paths.is_empty()) {
                paths.push(Path::Reference);
            }
        } else if !run.has_backend_kernel() {
            if let Some(path) = backend.drain(..).next().filter(|_| !is_only_foreign) {
                self.note_lack(&format!("`{path}`"), "a sequence that has a kernel from a file");
            }
            own.retain(|&path| path != Path::Reference);
            // With no scripted step, the two emulator paths run the same PTX, which must not count as its own check.
            if run.steps.iter().all(|step| step.kernel.program().is_none()) && own.contains(&Path::Emulator) {
                own.retain(|&path| path != Path::EmulatorNvrtc);
            }
            own.extend(own.is_empty().then_some(Path::Emulator));
        } else if run.has_foreign_kernel() {
            let message = "no path runs both a back end's own program and a kernel from a file";
            return Err(Failure::mistake(message, "check them one after the other"));
        } else {
            // Its reference takes the place of ours.
            let (all, is_unchosen) = (self.backend_paths()?, backend.is_empty());
            let is_wanted =
                |path: &Path| matches!(path, Path::Backend(_, Route::Reference)) || is_unchosen && !path.is_on_gpu();
            backend.extend(all.into_iter().filter(is_wanted));
            own.clear();
        }
        let [own, backend] = [own, backend].map(|paths| paths.into_iter().sorted().dedup().collect_vec());
        if own.is_empty() && backend.is_empty() {
            return Ok(Paths { own, backend: self.backend_paths()? });
        }
        Ok(Paths { own, backend })
    }

    /// Those on which `sanitize` runs: our PTX, and the back end's.
    pub fn sanitized_paths(&mut self, run: &Run) -> Checked<Vec<Path>> {
        let chosen = self.paths.clone().unwrap_or_default();
        let backend = self.backend()?.filter(|_| chosen.is_empty() || chosen.iter().any(|path| path.is_backend()));
        let theirs = match backend.filter(|_| !run.has_foreign_kernel()) {
            Some(backend) if backend.routes.contains(&Route::Ptx) => Some(Path::Backend(backend.name, Route::Ptx)),
            Some(backend) => {
                self.note_lack(&format!("`{}`", backend.name), "PTX, which `sanitize` needs");
                None
            }
            None => None,
        };
        let has_own = !run.has_backend_kernel() && (chosen.is_empty() || !chosen.iter().all(|path| path.is_backend()));
        Ok((has_own || theirs.is_none()).then_some(Path::Emulator).into_iter().chain(theirs).collect())
    }

    fn default_paths(&mut self, run: &Run) -> Checked<Vec<Path>> {
        let mut paths = match run.steps.iter().any(|step| step.kernel.foreign().is_none()).then(|| self.backend_paths())
        {
            Some(Err(failure)) if !failure.is_lacking => return Err(failure),
            paths => paths.and_then(Result::ok).unwrap_or_default(),
        };
        if self.devices.gpu().is_err() {
            paths.push(Path::Emulator);
            return Ok(paths);
        }
        let emulator = (!run.is_scripted()).then_some(Path::Emulator);
        let compiled = Path::Compiled.require(&self.devices).is_ok().then_some(Path::Compiled);
        paths.extend([emulator, Some(Path::Direct), compiled, Some(Path::Resident)].into_iter().flatten());
        paths.retain(|path| run.is_sequence || !matches!(path, Path::Resident | Path::Backend(_, Route::Resident)));
        Ok(paths)
    }
}
