//! Whether an istiod signs with a CA. The hub and the link agent both ask, since such a CA must never be deleted.

#[derive(Default)]
pub struct CaUsage {
    pub has_istiod: bool,
    /// The fingerprints of the roots that istiod has published.
    pub published: Option<Vec<String>>,
}

impl CaUsage {
    /// `roots` are the fingerprints of the CA's roots.
    pub fn covers(&self, roots: &[String]) -> bool {
        match &self.published {
            Some(published) => published.iter().any(|root| roots.contains(root)),
            // Discovery selectors can keep istiod from publishing in its own namespace.
            None => self.has_istiod,
        }
    }
}
