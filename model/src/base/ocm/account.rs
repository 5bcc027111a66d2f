//! ManagedServiceAccounts, and the add-on whose agent serves them.

use crate::base::object::{Body, Entries, Managed, Meta, View};
use jiff::Timestamp;
use mesh_api::ocm::addon::ManagedClusterAddOn;
use mesh_api::ocm::{
    ForeignCondition,
    msa::{ADDON_NAME, Addon, ManagedServiceAccount, MsaSpec},
};
use mesh_api::serial::SERIAL;
use mesh_api::{ClusterName, Finding, MeshKey, ObjectKey, Reason, Serial};
use serde::{Deserialize, Serialize};

#[derive(PartialEq)]
pub struct Account {
    /// Whether the add-on agent's last attempt to mint a token worked, once it has made one.
    pub reported: Option<bool>,
    pub refreshed: Option<Timestamp>,
    pub expires: Option<Timestamp>,
}

impl View for Account {
    type Object = ManagedServiceAccount;

    fn of(account: ManagedServiceAccount) -> Self {
        let status = account.status.unwrap_or_default();
        Self {
            reported: ForeignCondition::find(&status.conditions, "TokenReported")
                .map(ForeignCondition::is_true),
            refreshed: status.token_secret_ref.and_then(|secret| secret.last_refresh_timestamp),
            expires: status.expiration_timestamp,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct AccountBody {
    pub spec: MsaSpec,
}

impl Body for AccountBody {}

impl Managed for Account {
    type Body = AccountBody;

    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool {
        meta.key.name == Serial::parse(meta.label(SERIAL)).account_name(mesh)
    }

    fn proves_member<'m>(meta: &'m Meta, mesh: &MeshKey) -> Option<&'m str> {
        Self::is_named_for(meta, mesh).then(|| meta.key.namespace())
    }
}

pub fn token_expired(at: Timestamp) -> Finding {
    Reason::TokenExpired
        .because(format!("the token expired at {at}; check the managed-serviceaccount agent on the cluster"))
}

impl View for Addon {
    type Object = ManagedClusterAddOn;

    fn of(addon: ManagedClusterAddOn) -> Self {
        Self { namespace: addon.status.unwrap_or_default().namespace }
    }
}

/// The namespace that the cluster's add-on reports, if it can be read.
pub fn addon_namespace<'a>(
    addons: &'a Entries<Addon>,
    cluster: &ClusterName,
) -> Result<Option<&'a str>, Finding> {
    match addons.get(&ObjectKey::namespaced(cluster, ADDON_NAME)) {
        Some(addon) => Ok(addon.view.as_ref().map(|addon| addon.namespace.as_str())),
        None => Err(Reason::AddonMissing.because(format!(
            "the {ADDON_NAME} add-on is not enabled; run `clusteradm addon enable --names {ADDON_NAME} \
             --clusters {cluster}`"
        ))),
    }
}
