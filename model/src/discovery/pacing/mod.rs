//! Why a token that a reader is to have has not been written yet.
//!
//! Each change of a source is sent to all its readers, so changes that come close together wait for each other. Other
//! delays keep a token from a cluster that must not have it. [`Delay`] lists both kinds.
//!
//! Apart from those delays, the token has to be staged, which in a revocation waits for its [handover](super::revocation),
//! and the reader has to have a link agent's work or an image for one. The waits on the cluster itself are in
//! `link_agent::remote`.

mod bursts;
mod throttle;

pub use bursts::{Arrival, Bursts};
pub use throttle::Throttle;

use jiff::SignedDuration;
use mesh_api::{Finding, Reason};

/// A source that has just joined has its token in a moment. Listing it before would cost each reader a write.
pub const LIST_AFTER: SignedDuration = SignedDuration::from_secs(30);
/// How long the successors of one work wait for each other, so that the work is written once.
pub const SUCCESSORS_APART: SignedDuration = SignedDuration::from_secs(10);
/// How long one batch of successors may delay the next, when some reader is slow to apply it.
pub const BATCH_TIMEOUT: SignedDuration = SignedDuration::from_secs(60);

/// A reader's status names the first delay that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delay {
    /// The [`Throttle`] keeps a source's secret from being staged, for up to 30 seconds. The source's status says so.
    ChangingOften,
    /// Only for direct secrets: the hub is being restored, and new works would delete what they lack.
    Restoring,
    /// msa-controller has yet to record the link, so its token could not be revoked.
    LinkNotRecorded,
    /// The reader has rejoined before its work agent removed its earlier grant, so a leaver may still read there.
    EarlierGrantRemains,
    /// A leaver can still read the reader's Secrets, and would find the new token there.
    LeaverReadsSecrets,
    /// Other sources of the work are about to get their first token. The delay lasts up to ten seconds.
    MoreFirstTokens,
    /// Other sources of the work are about to move to their successors. The delay lasts up to ten seconds.
    MoreSuccessors,
    /// The reader's link agent has yet to report or to renew the key that its tokens are sealed to.
    NoSealingKey,
    /// A burst of routine rotations is under way, and the reader's present token has far longer to live.
    MoreRenewals,
    /// A source has no token to send. A write would take its last one out of the work, though the link agent keeps it.
    SourceWithoutToken,
}

impl Delay {
    /// Whether the work waits even if it has news of another source.
    pub fn blocks_whole_work(self) -> bool {
        matches!(self, Self::MoreFirstTokens | Self::MoreSuccessors | Self::NoSealingKey)
    }

    /// Whether the reader lacks something meanwhile, and so is not ready.
    pub fn is_reported(self) -> bool {
        !matches!(self, Self::MoreRenewals | Self::SourceWithoutToken)
    }
}

impl From<Delay> for Finding {
    fn from(delay: Delay) -> Self {
        Reason::Pending.because(match delay {
            Delay::ChangingOften => "its secret changes very often, so changes are sent together",
            Delay::Restoring => "it keeps what it has until all its peers are restored, or --restore-grace is over",
            Delay::LinkNotRecorded => "waiting for msa-controller to record its links",
            Delay::EarlierGrantRemains => "new tokens wait until it has removed its earlier grant",
            Delay::LeaverReadsSecrets => "new tokens wait until its exposed identity has lost Secret access",
            Delay::MoreFirstTokens | Delay::MoreSuccessors | Delay::MoreRenewals | Delay::SourceWithoutToken => {
                "waiting for more of its peers' secrets"
            }
            Delay::NoSealingKey => {
                "waiting for its link agent's sealing key; if this lasts, check that the agent's image is of this release"
            }
        })
    }
}
