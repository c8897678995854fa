//! A panic costs one test, and its failure says whose bug it is.

use crate::{base::panic_message, check::Failure};
use std::panic::{self, AssertUnwindSafe};

/// A panic is ours, unless it carries a [`Failure`], as one from a host's function does.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<Failure>() {
        Ok(failure) => *failure,
        Err(payload) => Failure::internal(panic_message(&*payload)),
    })
}

#[cfg(test)]
mod tests {
    use super::guarded;

    #[test]
    fn a_panic_of_ours_is_called_our_bug() {
        let failure = guarded(|| panic!("lane {}", 7)).err().unwrap();
        assert_eq!(failure.findings[0].to_string(), "vyre-script has a bug: lane 7");
        assert_eq!(failure.kind(), crate::finding::Kind::Internal);
    }
}
