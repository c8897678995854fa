//! The PTX versions and GPU targets that have a feature.

pub type Version = (u32, u32);

#[derive(Clone, Copy, Debug, Default)]
pub enum Gate {
    #[default]
    Open,
    /// `7.0/80`: this version and target, and all later ones.
    Since(Version, u32),
    /// `8.0/90a`: this target alone.
    Only(Version, u32),
    /// `8.6/100f`: this target and later ones, when they end in `a` or `f`.
    Specific(Version, u32),
    /// `..6.4`: this version and earlier ones.
    Until(Version),
    /// `lockstep`: removed when the lanes of a warp became independent.
    Lockstep,
}

impl Gate {
    pub fn parse(text: &str) -> Option<Self> {
        if text == "lockstep" {
            return Some(Self::Lockstep);
        }
        let numbers =
            |text: &str| text.split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        if let Some(last) = text.strip_prefix("..") {
            return numbers(last).map(Self::Until);
        }
        let (version, target) = text.split_once('/')?;
        let version = numbers(version)?;
        let sm = target.trim_end_matches(['a', 'f']).parse().ok()?;
        Some(match target.as_bytes().last()? {
            b'a' => Self::Only(version, sm),
            b'f' => Self::Specific(version, sm),
            _ => Self::Since(version, sm),
        })
    }
}
