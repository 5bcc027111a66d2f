use super::*;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType, ExtendedKeyUsagePurpose,
    IsCa, KeyIdMethod, KeyPair, KeyUsagePurpose, SanType, date_time_ymd,
};

type Ca = CertifiedIssuer<'static, KeyPair>;

const EMAIL: u8 = 0x81;
const DNS: u8 = 0x82;
const DIRECTORY: u8 = 0xa4;
const URI: u8 = 0x86;
const IP: u8 = 0x87;

fn with_key(name: &str, key: KeyPair, issuer: Option<&Ca>, change: impl Fn(&mut CertificateParams)) -> Ca {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.use_authority_key_identifier_extension = true;
    change(&mut params);
    match issuer {
        Some(issuer) => Ca::signed_by(params, key, issuer).unwrap(),
        None => Ca::self_signed(params, key).unwrap(),
    }
}

fn ca(name: &str, issuer: Option<&Ca>, change: impl Fn(&mut CertificateParams)) -> Ca {
    with_key(name, KeyPair::generate().unwrap(), issuer, change)
}

fn key_of(ca: &Ca) -> KeyPair {
    KeyPair::from_pem(&ca.key().serialize_pem()).unwrap()
}

fn list(cas: &[&Ca]) -> Certificates {
    Certificates::from_der(&cas.iter().flat_map(|ca| ca.der().to_vec()).collect::<Vec<_>>()).unwrap()
}

fn path(chain: &[&Ca], roots: &[&Ca]) -> Result<Path, &'static str> {
    verify(&list(chain), &list(roots))
}

/// Three levels, of which the CA is at 0 and the root at 2.
fn changed_at(level: usize, change: impl Fn(&mut CertificateParams)) -> Result<Path, &'static str> {
    let only_at = |here, params: &mut CertificateParams| {
        if here == level {
            change(params);
        }
    };
    let root = ca("root", None, |params| only_at(2, params));
    let middle = ca("middle", Some(&root), |params| only_at(1, params));
    let ours = ca("ours", Some(&middle), |params| only_at(0, params));
    path(&[&ours, &middle], &[&root])
}

#[track_caller]
fn assert_refused(result: Result<impl std::fmt::Debug, impl AsRef<str>>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.as_ref().contains(cause), "{}", error.as_ref());
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    assert!(content.len() < 128);
    [&[tag, content.len() as u8], content].concat()
}

fn add(params: &mut CertificateParams, oid: &[u64], critical: bool, content: Vec<u8>) {
    let mut extension = CustomExtension::from_oid_content(oid, content);
    extension.set_criticality(critical);
    params.custom_extensions.push(extension);
}

/// rcgen cannot write constraints on URIs.
fn constrain(params: &mut CertificateParams, permits: bool, kind: u8, subtree: impl AsRef<[u8]>) {
    let subtrees = der(if permits { 0xa0 } else { 0xa1 }, &der(0x30, &der(kind, subtree.as_ref())));
    add(params, &[2, 5, 29, 30], kind != DIRECTORY, der(0x30, &subtrees));
}

fn uri(text: &str) -> SanType {
    SanType::URI(text.try_into().unwrap())
}

fn until(year: i32) -> impl Fn(&mut CertificateParams) {
    move |params| params.not_after = date_time_ymd(year, 1, 1)
}

#[test]
fn a_three_level_chain_lasts_as_long_as_its_shortest_link() {
    let root = ca("root", None, |params| params.not_before = date_time_ymd(2020, 1, 1));
    let middle = ca("middle", Some(&root), until(2040));
    let ours = ca("ours", Some(&middle), |_| {});
    let found = path(&[&ours, &root, &middle], &[&root]).unwrap();
    assert_eq!(found.validity.from.to_string(), "2020-01-01T00:00:00Z");
    assert_eq!(found.validity.until.to_string(), "2040-01-01T00:00:00Z");
    assert_eq!(found.root, list(&[&root]));
    assert_refused(path(&[&ours], &[&root]), "does not chain");
    assert_refused(path(&[], &[&root]), "no certificate");
}

#[test]
fn the_root_is_the_longest_lived_that_signs() {
    let (old, namesake) = (ca("root", None, until(2040)), ca("root", None, until(2060)));
    let renewed = with_key("root", key_of(&old), None, until(2050));
    let ours = ca("ours", Some(&old), until(2035));
    assert_refused(path(&[&ours, &old], &[&namesake]), "does not chain");
    for roots in [[&namesake, &old, &renewed], [&renewed, &old, &namesake]] {
        assert_eq!(path(&[&ours], &roots).unwrap().root, list(&[&renewed]));
    }
}

#[test]
fn a_ca_may_be_its_own_root() {
    let ours = ca("ours", None, |params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)));
    assert_eq!(path(&[&ours], &[&ours]).unwrap().root, list(&[&ours]));
}

#[test]
fn of_cross_signed_issuers_one_good_one_is_enough() {
    let (root, other) = (ca("root", None, |_| {}), ca("other", None, |_| {}));
    let good = ca("middle", Some(&root), until(2050));
    let short = with_key("middle", key_of(&good), Some(&root), until(2040));
    let astray = with_key("middle", key_of(&good), Some(&other), |_| {});
    let limited = with_key("middle", key_of(&good), Some(&root), |params| {
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0))
    });
    let ours = ca("ours", Some(&good), |_| {});
    let chain = [&ours, &astray, &limited, &short, &good];
    assert_eq!(path(&chain, &[&root]).unwrap().validity.until.to_string(), "2050-01-01T00:00:00Z");
    assert_eq!(path(&chain, &[&root, &other]).unwrap().root, list(&[&other]));
}

#[test]
fn the_search_gives_up_on_a_hostile_chain() {
    let mut issuers = vec![ca("level 0", None, |_| {})];
    for level in 1..7 {
        let key = KeyPair::generate().unwrap().serialize_pem();
        let twin = |year| {
            with_key(&format!("level {level}"), KeyPair::from_pem(&key).unwrap(), issuers.last(), until(year))
        };
        let twins: Vec<_> = (2040..2055).map(twin).collect();
        issuers.extend(twins);
    }
    let ours = ca("ours", issuers.last(), |_| {});
    let chain: Vec<_> = [&ours].into_iter().chain(&issuers).collect();
    assert_refused(path(&chain, &[&ca("root", None, |_| {})]), "too many certificates");
}

#[test]
fn every_level_must_be_fit_to_sign_for_workloads() {
    use ExtendedKeyUsagePurpose::{Any, ClientAuth, ServerAuth};
    for level in 0..3 {
        assert_refused(changed_at(level, |params| params.is_ca = IsCa::ExplicitNoCa), "not a CA");
        assert_refused(
            changed_at(level, |params| params.key_usages = vec![KeyUsagePurpose::CrlSign]),
            "not a CA",
        );
        let used_for = |usages: &[ExtendedKeyUsagePurpose]| {
            changed_at(level, |params| params.extended_key_usages = usages.into())
        };
        for usage in [ServerAuth, ClientAuth, Any] {
            assert_refused(used_for(&[usage]), "extended key usage");
        }
        used_for(&[ServerAuth, ClientAuth]).unwrap();
    }
}

#[test]
fn a_path_length_counts_the_cas_below() {
    let limited = |level, length| {
        changed_at(level, |params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(length)))
    };
    for (level, length) in [(0, 0), (1, 1), (2, 2)] {
        limited(level, length).unwrap();
    }
    assert_refused(limited(1, 0), "path length");
    assert_refused(limited(2, 1), "path length");
}

#[test]
fn extensions_that_go_refuses_are_refused_at_every_level() {
    for level in 0..3 {
        let with = |oid: &[u64], critical, content: &[u8]| {
            changed_at(level, |params| add(params, oid, critical, content.into()))
        };
        with(&[1, 2, 3, 4], false, &[5, 0]).unwrap();
        assert_refused(with(&[1, 2, 3, 4], true, &[5, 0]), "critical");
        // x509-parser knows the issuer's alternative name, and Go does not.
        assert_refused(with(&[2, 5, 29, 18], true, &der(0x30, &der(DNS, b"a"))), "critical");
        let directory = der(0x30, &der(0xa0, &der(0x30, &der(DIRECTORY, &der(0x30, &[])))));
        assert_refused(with(&[2, 5, 29, 30], true, &directory), "critical");
        assert_refused(with(&[2, 5, 29, 37], false, &[5]), "malformed");
        assert_refused(with(&[2, 5, 29, 19], true, &der(0x30, &[1, 1, 0xff])), "malformed");
        assert_refused(changed_at(level, |params| constrain(params, true, URI, "a..b")), "cannot read");
    }
}

#[test]
fn a_policy_that_workloads_would_need_is_refused() {
    let required_after = |level, length| {
        changed_at(level, |params| add(params, &[2, 5, 29, 36], true, der(0x30, &der(0x80, &[length]))))
    };
    assert_refused(required_after(1, 2), "policy");
    required_after(1, 3).unwrap();
    required_after(2, 0).unwrap();
}

#[test]
fn a_root_renewed_under_another_key_identifier_is_refused() {
    let root = ca("root", None, |_| {});
    let renewed = with_key("root", key_of(&root), None, |params| {
        params.key_identifier_method = KeyIdMethod::PreSpecified(vec![1])
    });
    assert_refused(path(&[&ca("ours", Some(&root), |_| {})], &[&renewed]), "key identifier");
}

/// Whether the constraint permits or excludes, its domain, a trust domain, and whether that is allowed.
const URI_CASES: [(bool, &str, &str, bool); 14] = [
    (true, "cluster.local", "cluster.local", true),
    (true, "Cluster.Local", "cluster.local", true),
    (true, "cluster.local", "prod", false),
    (true, "cluster.local", "a.cluster.local", false),
    (true, ".cluster.local", "a.b.cluster.local", true),
    (true, ".cluster.local", "cluster.local", false),
    (true, "spiffe://cluster.local", "cluster.local", false),
    (false, "cluster.local", "cluster.local", false),
    (false, "cluster.local", "a.cluster.local", false),
    (false, "cluster.local", "mycluster.local", true),
    (false, ".cluster.local", "cluster.local", true),
    (false, ".cluster.local", "a.cluster.local", false),
    (false, "", "prod", false),
    (false, "cluster.local", "10.0.0.1", false),
];

#[test]
fn uri_constraints_bind_the_ca() {
    for (permits, domain, trust_domain, is_allowed) in URI_CASES {
        let root = ca("root", None, |params| constrain(params, permits, URI, domain));
        let middle = ca("middle", Some(&root), |_| {});
        let ours = ca("ours", Some(&middle), |params| {
            params.subject_alt_names = vec![uri(&format!("spiffe://{trust_domain}/cluster/a/ca/istio-ca"))]
        });
        let result = path(&[&ours, &middle], &[&root]);
        assert_eq!(result.is_ok(), is_allowed, "{permits} {domain} {trust_domain}");
        assert!(result.err().is_none_or(|error| error.contains("spec.controlPlane.trustDomain")));
    }
}

#[test]
fn uri_constraints_at_every_level_bind_the_workloads() {
    for (permits, domain, trust_domain, is_allowed) in URI_CASES {
        for level in 0..3 {
            let found = changed_at(level, |params| constrain(params, permits, URI, domain)).unwrap();
            let result = found.check_names(trust_domain, "istio-system");
            assert_eq!(result.is_ok(), is_allowed, "{permits} {domain} {trust_domain}");
        }
    }
}

#[test]
fn dns_constraints_bind_istiod() {
    let check = |permits, domain| {
        changed_at(2, |params| constrain(params, permits, DNS, domain))
            .unwrap()
            .check_names("prod", "istio-system")
    };
    for domain in ["svc", ".svc", "istio-system.svc"] {
        check(true, domain).unwrap();
        assert_refused(check(false, domain), "istiod.istio-system.svc");
    }
    check(false, "example.com").unwrap();
    assert_refused(check(true, "cluster.local"), "istiod.istio-system.svc");
    assert_refused(check(true, "istiod.istio-system.svc"), "istiod-remote.istio-system.svc");
}

#[test]
fn constraints_bind_the_names_of_issuers_too() {
    let check = |permits, kind, subtree: &[u8], name: &SanType| {
        let root = ca("root", None, |params| constrain(params, permits, kind, subtree));
        let middle = ca("middle", Some(&root), |params| params.subject_alt_names = vec![name.clone()]);
        path(&[&ca("ours", Some(&middle), |_| {}), &middle], &[&root])
    };
    for (kind, subtree, name) in [
        (URI, &b"example.com"[..], uri("https://example.com:443/ca")),
        (DNS, b"example.com", SanType::DnsName("ca.example.com".try_into().unwrap())),
        (EMAIL, b"example.com", SanType::Rfc822Name("ca@example.com".try_into().unwrap())),
        (IP, &[10, 0, 0, 0, 255, 0, 0, 0], SanType::IpAddress([10, 1, 2, 3].into())),
    ] {
        check(true, kind, subtree, &name).unwrap();
        let error = check(false, kind, subtree, &name).unwrap_err();
        assert!(error.contains("name constraint") && !error.contains("trustDomain"), "{error}");
    }
}

#[test]
fn constraints_bind_the_subject() {
    let subject = der(0x30, &der(0x31, &der(0x30, &[der(6, &[85, 4, 3]), der(0x0c, b"ours")].concat())));
    changed_at(1, |params| constrain(params, true, DIRECTORY, &subject)).unwrap();
    assert_refused(changed_at(1, |params| constrain(params, false, DIRECTORY, &subject)), "subject");
}

/// rcgen cannot make these. Each file has a CA and then its root, both from `openssl`.
fn committed(text: &str) -> Result<Path, &'static str> {
    let both = Certificates::from_pem(text.as_bytes()).unwrap();
    let [ours, root] = both.each().collect::<Vec<_>>()[..] else { panic!("{text}") };
    verify(&Certificates::from_der(ours).unwrap(), &Certificates::from_der(root).unwrap())
}

#[test]
fn signatures_that_go_accepts_are_accepted_unless_damaged() {
    for text in [
        include_str!("testdata/p256-sha512.pem"),
        include_str!("testdata/p384-sha512.pem"),
        include_str!("testdata/p521-sha256.pem"),
        include_str!("testdata/p521-sha512.pem"),
        include_str!("testdata/ed25519.pem"),
        include_str!("testdata/rsa-pss.pem"),
        include_str!("testdata/root-signed-with-sha1.pem"),
        include_str!("testdata/root-of-version-1.pem"),
    ] {
        committed(text).unwrap();
        let mut blocks = pem::parse_many(text).unwrap();
        let mut damaged = blocks[0].contents().to_vec();
        *damaged.last_mut().unwrap() ^= 1;
        blocks[0] = pem::Pem::new("CERTIFICATE", damaged);
        assert_refused(committed(&pem::encode_many(&blocks)), "does not chain");
    }
}

#[test]
fn a_root_of_version_1_is_not_marked_as_a_ca() {
    let root_in = |text| committed(text).unwrap().root;
    assert!(are_marked_as_cas(&root_in(include_str!("testdata/ed25519.pem"))));
    assert!(!are_marked_as_cas(&root_in(include_str!("testdata/root-of-version-1.pem"))));
}

#[test]
fn what_is_weak_or_unknown_is_refused_with_its_cause() {
    for (text, cause) in [
        (include_str!("testdata/rsa-sha1.pem"), "SHA-1"),
        (include_str!("testdata/p256-sha1.pem"), "SHA-1"),
        (include_str!("testdata/rsa-md5.pem"), "MD5"),
        (include_str!("testdata/rsa-pss-long-salt.pem"), "salt"),
        (include_str!("testdata/rsa-1024.pem"), "2,048"),
        (include_str!("testdata/negative-serial.pem"), "serial"),
    ] {
        assert_refused(committed(text), cause);
    }
}
