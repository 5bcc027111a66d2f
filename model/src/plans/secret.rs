//! secret-controller's plan: each source's remote secret and each member's CA, staged for delivery.

use crate::base::{Account, Changes, Entries, Live, Owner, SecretData, Writes};
use crate::discovery::{
    pacing::Throttle,
    staging::{self, TokenSecret},
};
use crate::members::Pass;
use crate::status::Report;
use crate::trust::issuance::{self, Issued, Requested};
use mesh_api::{Controller, MeshKey};

pub struct Snapshot {
    /// The controllers' own namespace, which has the staged Secrets.
    pub namespace: String,
    pub staged: Live<SecretData>,
    pub accounts: Entries<Account>,
    /// Each token's Secret has the key of its account.
    pub tokens: Entries<TokenSecret>,
    pub has_cert_manager: bool,
    pub certificates: Live<Requested>,
    pub issued: Entries<Issued>,
}

pub struct StagingWrites {
    pub staged: Writes<SecretData>,
    pub certificates: Writes<Requested>,
    pub issued: Writes<Issued>,
}

/// `throttle` is the one thing that is remembered from pass to pass.
pub fn plan(pass: &Pass, snapshot: &Snapshot, throttle: &mut Throttle) -> (StagingWrites, Report) {
    let mut staged = pass.changes(Controller::Secret, &snapshot.staged);
    let mut certificates = pass.changes(Controller::Secret, &snapshot.certificates);

    let credentials = staging::Credentials { accounts: &snapshot.accounts, tokens: &snapshot.tokens };
    let mut report = staging::plan(pass, &credentials, &snapshot.namespace, throttle, &mut staged);

    let issuer = issuance::Issuer { is_installed: snapshot.has_cert_manager, secrets: &snapshot.issued };
    let (answers, requested) = issuer.request(pass, &mut certificates);
    report.merge(requested);
    report.merge(issuance::plan(pass, answers, &snapshot.namespace, &mut staged));

    let certificates = certificates.prune();
    let issued = issuer.clean_up(&certificates, &snapshot.certificates.objects, Some(pass));
    (StagingWrites { staged: staged.prune(), certificates, issued }, report)
}

/// Cleans up after a mesh that is gone.
pub fn sweep(mesh: &MeshKey, snapshot: &Snapshot) -> StagingWrites {
    let owner = Owner { controller: Controller::Secret, mesh: mesh.clone() };
    let certificates = Changes::new(owner.clone(), &snapshot.certificates).prune();
    let issuer = issuance::Issuer { is_installed: snapshot.has_cert_manager, secrets: &snapshot.issued };
    let issued = issuer.clean_up(&certificates, &snapshot.certificates.objects, None);
    StagingWrites { staged: Changes::new(owner, &snapshot.staged).prune(), certificates, issued }
}
