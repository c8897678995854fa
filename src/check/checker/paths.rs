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
            backend.clear();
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
            // All of the back end's paths need a GPU.
            self.devices.gpu()?;
            return Ok(Paths { own, backend: self.backend_paths()? });
        }
        Ok(Paths { own, backend })
    }

    fn default_paths(&mut self, run: &Run) -> Checked<Vec<Path>> {
        let mut paths = if run.has_foreign_kernel() { Vec::new() } else { self.backend_paths()? };
        if self.devices.gpu().is_err() {
            if let Some(backend) = self.backend()?.filter(|_| paths.is_empty() && !run.has_foreign_kernel()) {
                let error = crate::backend::BackendError::Lacks("a path that needs no GPU".into());
                self.backend_failure(&format!("`{}`", backend.name), &error);
            }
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
