//! The sources that readers may still list at their API server, as in `Direct` or in format 2.
//!
//! Such a source keeps its wide role until every one of its readers has proved its publisher. There is no deadline,
//! since that would cut a reader whose only fault is to be offline.

use super::{advice::explain, reader::Reader, source::Source};
use crate::base::wording::some_of;
use crate::discovery::mode_change::{ReaderPhase, has_relayed_rights};
use crate::members::Pass;
use mesh_api::{Finding, Reason};

const READERS_NAMED: usize = 2;

pub struct Unpublished<'a> {
    pass: &'a Pass<'a>,
    source: &'a Source<'a>,
    /// The source's role is ours, and allows more than its publisher.
    has_wide_role: bool,
    /// The readers that list the API server, or may do so.
    awaited: Vec<&'a Reader<'a>>,
    /// Some reader has moved to the publisher, and never goes back.
    is_relied_on: bool,
}

impl<'a> Unpublished<'a> {
    pub fn of(pass: &'a Pass<'a>, source: &'a Source<'a>, readers: &'a [Reader<'a>]) -> Self {
        let has_wide_role =
            pass.grant(source.member).is_some_and(|grant| grant.namespace.is_some() && !grant.published);
        // A report is one cluster's word, and cannot put a fault on a source whose role we know to be narrow.
        let is_narrow = !has_wide_role && has_relayed_rights(pass, source.member);
        let is_awaited = |reader: &&Reader| match reader.agent.report().zip(source.slot) {
            Some((report, slot)) if report.has_link(slot) => report.lists_api_server(slot),
            // A link that is new, and that its agent knows how to make, needs only the publisher.
            Some((report, _)) => {
                has_wide_role && (reader.phase == ReaderPhase::Moving || !report.knows_publishers())
            }
            None => has_wide_role,
        };
        let awaited = readers
            .iter()
            .filter(|reader| !is_narrow && reader.member.discovers(source.member))
            .filter(is_awaited);
        let has_moved = |reader: &Reader| {
            let link = reader.agent.report().zip(source.slot);
            link.is_some_and(|(report, slot)| report.has_link(slot) && !report.lists_api_server(slot))
        };
        let is_relied_on = readers.iter().any(has_moved);
        Self { pass, source, has_wide_role, awaited: awaited.collect(), is_relied_on }
    }

    /// Whether the wide role can go now.
    pub fn is_proved(&self) -> bool {
        self.has_wide_role && self.awaited.is_empty()
    }

    /// `published` says whether the source's publisher serves. While links go on without it, that is only a warning,
    /// unless they show what is not shared.
    pub fn judge(&self, published: Result<(), Finding>) -> Result<(), Finding> {
        let is_limited = self.source.member.settings.share.is_some();
        let why = match &published {
            _ if self.awaited.is_empty() && !(is_limited && self.has_wide_role) => return published,
            Err(_) if self.is_relied_on => return published,
            Err(cause) => cause.message.clone(),
            Ok(()) if self.awaited.is_empty() => "waiting for its role to be narrowed".into(),
            Ok(()) => self.describe_awaited(),
        };
        Err(match is_limited {
            true => {
                Reason::ShareNotEnforced.because(format!("its peers can still list its API server: {why}"))
            }
            false => Reason::PublisherAwaited.because(format!("its peers still list its API server: {why}")),
        })
    }

    fn describe_awaited(&self) -> String {
        let describe = |reader: &&Reader| {
            let report = reader.agent.report().filter(|_| !reader.member.is_offline());
            let why = match report
                .map(|report| (report, self.source.slot.and_then(|slot| report.publisher_failure(slot))))
            {
                None if reader.member.is_offline() => "it is offline".into(),
                None => "its link agent does not report".into(),
                Some((_, Some(failure))) => {
                    let (cause, fix) = explain(failure, self.pass, self.source);
                    format!("{cause}; {fix}")
                }
                Some((report, None)) if report.knows_publishers() => "it has yet to try the publisher".into(),
                Some((_, None)) => "its link agent's image is of an earlier release".into(),
            };
            format!("{} ({why})", reader.member.name)
        };
        format!("waiting for {}", some_of(self.awaited.iter().map(describe), READERS_NAMED))
    }
}
