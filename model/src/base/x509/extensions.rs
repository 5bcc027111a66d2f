//! Whether one certificate may stand where it does on a path, apart from its names and signature.

use x509_parser::prelude::{GeneralName, ParsedExtension, X509Certificate, X509Extension, X509Version};

/// `cas_below` leaves out the workload's certificate, as a path length does.
pub fn check(certificate: &X509Certificate, cas_below: usize, is_root: bool) -> Result<(), &'static str> {
    check_form(certificate)?;
    let constraints = certificate.basic_constraints().ok().flatten().map(|extension| extension.value);
    let usage = certificate.key_usage().ok().flatten().map(|extension| extension.value);
    let extended = certificate.extended_key_usage().ok().flatten().map(|extension| extension.value);
    // Version 1 has no extensions to mark a CA, and passes for one only as a root.
    let is_old_root = is_root && certificate.version() == X509Version::V1;
    let is_ca = is_old_root || constraints.is_some_and(|constraints| constraints.ca);
    let signs_certificates = usage.is_none_or(|usage| usage.key_cert_sign());
    let path_length = constraints.and_then(|constraints| constraints.path_len_constraint);
    // Go would take anyExtendedKeyUsage for both, but OpenSSL does not.
    let allows_mutual_tls = extended.is_none_or(|usage| usage.server_auth && usage.client_auth);
    if !is_ca || !signs_certificates {
        Err("it is not a CA, or its issuer is not")
    } else if path_length.is_some_and(|limit| (limit as usize) < cas_below) {
        Err("a path length in its chain allows too few CAs below it")
    } else if !allows_mutual_tls {
        Err("an extended key usage in its chain rules out mutual TLS: it must list serverAuth and clientAuth")
    } else if !is_root && requires_policy_of_workloads(certificate, cas_below) {
        Err("its chain requires a certificate policy, and istiod gives workloads none")
    } else {
        Ok(())
    }
}

/// Go overlooks a mismatch, but OpenSSL then finds no issuer.
pub fn check_key_identifier(
    certificate: &X509Certificate,
    issuer: &X509Certificate,
) -> Result<(), &'static str> {
    let wanted = certificate.iter_extensions().find_map(|extension| match extension.parsed_extension() {
        ParsedExtension::AuthorityKeyIdentifier(authority) => authority.key_identifier.as_ref(),
        _ => None,
    });
    let actual = issuer.iter_extensions().find_map(|extension| match extension.parsed_extension() {
        ParsedExtension::SubjectKeyIdentifier(identifier) => Some(identifier),
        _ => None,
    });
    if wanted.zip(actual).is_some_and(|(wanted, actual)| wanted != actual) {
        return Err("a certificate in its chain names another key identifier than its issuer has: \
                    have it issued again");
    }
    Ok(())
}

fn check_form(certificate: &X509Certificate) -> Result<(), &'static str> {
    let has_repeats = certificate.extensions_map().is_err();
    if has_repeats
        || certificate.iter_extensions().any(is_malformed)
        || certificate.signature_algorithm != certificate.tbs_certificate.signature
    {
        Err("a certificate in its chain is malformed")
    } else if certificate.raw_serial().first().is_some_and(|byte| *byte >= 0x80) {
        Err("a certificate in its chain has a negative serial number, which Go refuses")
    } else if certificate.iter_extensions().any(|extension| extension.critical && !may_be_critical(extension))
    {
        Err("a certificate in its chain has a critical extension that istiod does not accept")
    } else {
        Ok(())
    }
}

/// Only the extensions that we read count, since x509-parser also fails on some that Go skips.
fn is_malformed(extension: &X509Extension) -> bool {
    // Key usage, alternative names, basic, name and policy constraints, and extended key usage.
    let read = ["2.5.29.15", "2.5.29.17", "2.5.29.19", "2.5.29.30", "2.5.29.36", "2.5.29.37"];
    extension.parsed_extension().error().is_some() && read.contains(&extension.oid.to_id_string().as_str())
}

fn may_be_critical(extension: &X509Extension) -> bool {
    match extension.parsed_extension() {
        ParsedExtension::SubjectAlternativeName(names) => names.general_names.iter().any(is_known_to_go),
        ParsedExtension::NameConstraints(constraints) => {
            let subtrees = constraints.permitted_subtrees.iter().chain(&constraints.excluded_subtrees);
            subtrees.flatten().all(|subtree| is_known_to_go(&subtree.base))
        }
        ParsedExtension::BasicConstraints(_)
        | ParsedExtension::CertificatePolicies(_)
        | ParsedExtension::CRLDistributionPoints(_)
        | ParsedExtension::ExtendedKeyUsage(_)
        | ParsedExtension::InhibitAnyPolicy(_)
        | ParsedExtension::KeyUsage(_)
        | ParsedExtension::PolicyConstraints(_)
        | ParsedExtension::PolicyMappings(_) => true,
        _ => false,
    }
}

fn is_known_to_go(name: &GeneralName) -> bool {
    matches!(
        name,
        GeneralName::DNSName(_)
            | GeneralName::IPAddress(_)
            | GeneralName::RFC822Name(_)
            | GeneralName::URI(_)
    )
}

/// The constraint says how long the path below may grow before all on it need a policy.
fn requires_policy_of_workloads(certificate: &X509Certificate, cas_below: usize) -> bool {
    certificate.iter_extensions().any(|extension| match extension.parsed_extension() {
        ParsedExtension::PolicyConstraints(constraints) => {
            constraints.require_explicit_policy.is_some_and(|length| length as usize <= cas_below + 1)
        }
        _ => false,
    })
}
