use super::cluster::Cluster;
use crate::base::{ca_usage::CaUsage, staged::Data};
use crate::fixture::{Ca, data_of};
use crate::link_agent::{objects, secrets::SEALING_KEY_NAME};
use k8s_openapi::ByteString;
use mesh_api::link::{CACERTS, CaRefusal, ROOT_REQUEST, SEALED_CA, SealingKey};
use mesh_api::ocm::work::{DataPart, Manifest};
use mesh_api::staged::{CA_CHAIN, CA_KEY, CA_ROOT};
use mesh_api::{Controller, MeshKey, Mode, labels};
use serde_json::{Value, json};

fn ca_under(root: &Ca) -> Data {
    let ca = root.child("ours", 2035);
    let parts = [(CA_CHAIN, ca.pem()), (CA_KEY, ca.key()), (CA_ROOT, root.pem())];
    parts.map(|(key, pem)| (key.into(), ByteString(pem.into()))).into()
}

/// Gives the cluster a new sealing key, and this CA sealed to it.
fn send(cluster: &mut Cluster, ca: &Data) {
    let key = SealingKey::generate(None);
    let mut all_labels = labels::ownership(Controller::Manifestwork, &MeshKey::new("team", "prod"), None);
    all_labels.extend(labels::from_pairs([(labels::CONTENT, SEALED_CA), (labels::OWNER, "mesh")]));
    let secret = Manifest::of(&json!({"metadata": {"name": SEALED_CA, "uid": "sent", "labels": all_labels}}));
    let secret = secret.with_sealed_data(vec![DataPart::sealing(ca.clone(), CA_KEY)], key.recipient);
    cluster.secrets.insert(SEALED_CA.into(), json!(secret.sealed()));
    cluster.secrets.insert(SEALING_KEY_NAME.into(), json!(objects::sealing_key("uid", &key)));
}

fn sent(ca: &Data) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.now = "2030-01-01T00:00:00Z".parse().unwrap();
    send(&mut cluster, ca);
    cluster
}

fn owners(cluster: &mut Cluster) -> Vec<Value> {
    let owners = cluster.metadata(CACERTS)["ownerReferences"].as_array().unwrap();
    owners.iter().map(|owner| owner["uid"].clone()).collect()
}

#[test]
fn cacerts_gets_the_three_keys_and_is_renewed_in_place() {
    let root = Ca::root(2040);
    let (first, second) = (ca_under(&root), ca_under(&root));
    let mut cluster = sent(&first);
    assert_eq!(cluster.settle(), "create cacerts");
    assert_eq!(data_of(&cluster.secrets[CACERTS]), first);
    send(&mut cluster, &first);
    assert_eq!(cluster.settle(), "", "another sealing of the same CA is no news");
    send(&mut cluster, &second);
    assert_eq!(cluster.settle(), "amend cacerts");
    assert_eq!(data_of(&cluster.secrets[CACERTS]), second);
}

#[test]
fn only_a_cacerts_with_this_meshs_label_is_taken_over() {
    let ca = ca_under(&Ca::root(2040));
    for (owner, is_deleting, writes) in [
        (Some("mesh"), false, "amend cacerts"),
        (Some("mesh"), true, ""),
        (Some("other"), false, ""),
        (None, false, ""),
    ] {
        let mut cluster = sent(&ca);
        cluster.add(CACERTS, owner.map_or(json!({}), |owner| json!({labels::OWNER: owner})), &["ca-key.pem"]);
        cluster.metadata(CACERTS)["deletionTimestamp"] = json!(is_deleting.then_some("2030-01-01T00:00:00Z"));
        assert_eq!(cluster.settle(), writes, "{owner:?}");
    }
}

#[test]
fn nothing_is_written_in_direct_for_another_mesh_or_without_the_key() {
    let changes: [fn(&mut Cluster); 4] = [
        |cluster| cluster.settings.mode = Mode::Direct,
        |cluster| cluster.settings.mesh = "team/other".into(),
        |cluster| drop(cluster.secrets.remove(SEALING_KEY_NAME)),
        |cluster| cluster.metadata(SEALED_CA)["deletionTimestamp"] = json!("2030-01-01T00:00:00Z"),
    ];
    let root = Ca::root(2040);
    for (case, change) in changes.into_iter().enumerate() {
        for has_cacerts in [false, true] {
            let mut cluster = sent(&ca_under(&root));
            if has_cacerts {
                cluster.settle();
                send(&mut cluster, &ca_under(&root));
            }
            change(&mut cluster);
            assert_eq!(cluster.settle(), "", "{case} {has_cacerts}");
        }
    }
}

#[test]
fn cacerts_goes_with_the_sealed_secret_only_while_no_istiod_uses_it() {
    let root = Ca::root(2040);
    let mut cluster = sent(&ca_under(&root));
    for (has_istiod, published, goes_with_it) in [
        (false, None, true),
        (true, None, false),
        (true, Some(vec!["its own".into()]), true),
        (true, Some(vec!["another".into(), root.sha256()]), false),
    ] {
        cluster.ca_usage = CaUsage { has_istiod, published };
        cluster.settle();
        assert_eq!(owners(&mut cluster), Vec::from_iter(goes_with_it.then_some("sent")));
    }
}

#[test]
fn a_user_who_removes_the_label_keeps_the_secret_as_it_is() {
    let root = Ca::root(2040);
    let ca = ca_under(&root);
    let mut cluster = sent(&ca);
    cluster.settle();
    cluster.metadata(CACERTS)["labels"] = json!({});
    let theirs = json!({"apiVersion": "v1", "kind": "ExternalSecret", "name": "theirs", "uid": "theirs"});
    cluster.metadata(CACERTS)["ownerReferences"].as_array_mut().unwrap().push(theirs);
    send(&mut cluster, &ca_under(&root));
    assert_eq!(cluster.settle(), "amend cacerts");
    assert_eq!((owners(&mut cluster), data_of(&cluster.secrets[CACERTS])), (vec![json!("theirs")], ca));
}

#[test]
fn a_work_that_takes_an_unused_cacerts_back_stays_its_owner() {
    let mut cluster = sent(&ca_under(&Ca::root(2040)));
    cluster.settle();
    let work = json!({"apiVersion": "v1", "kind": "AppliedManifestWork", "name": "work", "uid": "work"});
    cluster.metadata(CACERTS)["ownerReferences"] = json!([work]);
    cluster.settle();
    assert_eq!(owners(&mut cluster), ["work", "sent"]);
    assert_eq!(cluster.settle(), "");
}

fn with_roots(mut ca: Data, roots: &[&Ca]) -> Data {
    ca.insert(CA_ROOT.into(), ByteString(roots.iter().map(|root| root.pem()).collect::<String>().into()));
    ca
}

/// `request` is the second at which a person last named a root, and whether with `Immediate`.
fn offer(cluster: &mut Cluster, ca: &Data, request: Option<(i64, bool)>) -> Result<(), CaRefusal> {
    let before = cluster.secrets.get(CACERTS).map(data_of);
    send(cluster, ca);
    if let Some((second, immediate)) = request {
        let request = json!({"at": jiff::Timestamp::from_second(second).unwrap(), "immediate": immediate});
        cluster.metadata(SEALED_CA)["annotations"] = json!({ROOT_REQUEST: request.to_string()});
    }
    cluster.settle();
    let refusal = cluster.report(None, &Default::default()).refused_ca.map(|refused| refused.why);
    assert_eq!(
        cluster.secrets.get(CACERTS).map(data_of),
        if refusal.is_some() { before } else { Some(ca.clone()) }
    );
    refusal.map_or(Ok(()), Err)
}

#[test]
fn a_bad_ca_is_refused_and_the_good_one_stays() {
    let (root, stranger) = (Ca::root(2040), Ca::root(2040));
    let with = |key: &str, text: &str| {
        let mut ca = ca_under(&root);
        ca.insert(key.into(), ByteString(text.into()));
        ca
    };
    let expired = root.child("old", 2029);
    let mut expired_ca = with(CA_CHAIN, &expired.pem());
    expired_ca.insert(CA_KEY.into(), ByteString(expired.key().into()));
    let mut cluster = sent(&ca_under(&root));
    cluster.settle();
    for (ca, why) in [
        (with(CA_CHAIN, &root.pem()[..200]), CaRefusal::Unusable),
        (with(CA_ROOT, ""), CaRefusal::Unusable),
        (with(CA_ROOT, &stranger.pem()), CaRefusal::Unusable),
        (with(CA_KEY, &stranger.key()), CaRefusal::Unusable),
        (expired_ca, CaRefusal::Expired),
        (ca_under(&stranger), CaRefusal::SkipsOverlap),
    ] {
        assert_eq!(offer(&mut cluster, &ca, None), Err(why));
    }
    cluster.now = jiff::Timestamp::UNIX_EPOCH;
    assert_eq!(offer(&mut cluster, &ca_under(&root), None), Err(CaRefusal::NotYetValid));
}

#[test]
fn only_a_later_request_brings_a_dropped_root_back_or_skips_an_overlap() {
    let (old, new, third) = (Ca::root(2040), Ca::root(2040), Ca::root(2040));
    let (adding, signing) =
        (with_roots(ca_under(&old), &[&old, &new]), with_roots(ca_under(&new), &[&old, &new]));
    let mut cluster = sent(&ca_under(&old));
    cluster.settle();
    for (case, (ca, request, expected)) in [
        (&signing, Some((10, false)), Err(CaRefusal::SkipsOverlap)),
        (&adding, Some((10, false)), Ok(())),
        (&ca_under(&new), Some((10, false)), Err(CaRefusal::SkipsOverlap)),
        (&signing, Some((10, false)), Ok(())),
        (&ca_under(&new), Some((10, false)), Ok(())),
        // These are the backups of each earlier time.
        (&ca_under(&old), None, Err(CaRefusal::DroppedRoot)),
        (&ca_under(&old), Some((5, true)), Err(CaRefusal::DroppedRoot)),
        (&signing, Some((10, false)), Err(CaRefusal::DroppedRoot)),
        (&ca_under(&third), Some((5, true)), Err(CaRefusal::SkipsOverlap)),
        // And these are people.
        (&ca_under(&old), Some((20, false)), Err(CaRefusal::SkipsOverlap)),
        (&signing, Some((20, false)), Ok(())),
        (&ca_under(&third), Some((30, true)), Ok(())),
        (&ca_under(&old), Some((40, true)), Ok(())),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(offer(&mut cluster, ca, request), expected, "{case}");
    }
}
