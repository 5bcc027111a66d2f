//! What istiod reads of one peer. The requests are those that a real istiod was seen to send, and are
//! written out here so that they check the product's own list.

use super::{
    connection::Connection,
    informer::{Collection, Event, Informer},
};
use crate::objects::{name, namespace};
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use tokio::{sync::watch, task::JoinSet};

const ENDPOINT_SLICES: &str = "/apis/discovery.k8s.io/v1/endpointslices";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// Each is read once its CRD exists.
const CUSTOM: [(&str, &str); 2] = [
    ("workloadentries.networking.istio.io", "/apis/networking.istio.io/v1/workloadentries"),
    ("gateways.gateway.networking.k8s.io", "/apis/gateway.networking.k8s.io/v1/gateways"),
];

fn built_in(control_plane: &str) -> Vec<Collection> {
    let secret_types = "type!=helm.sh/release.v1,type!=kubernetes.io/service-account-token";
    vec![
        collection("/api/v1/namespaces", None),
        collection("/api/v1/nodes", None),
        collection("/api/v1/services", None),
        collection(ENDPOINT_SLICES, None),
        collection("/api/v1/pods", Some("status.phase!=Failed")),
        collection("/api/v1/secrets", Some(secret_types)),
        collection(&format!("/api/v1/namespaces/{control_plane}/configmaps"), Some("metadata.name=istio")),
        Collection { is_metadata_only: true, ..collection(CRDS, None) },
    ]
}

fn collection(path: &str, fields: Option<&'static str>) -> Collection {
    let selector = fields.map(|fields| ("fieldSelector", fields));
    Collection { path: path.into(), selector, is_metadata_only: false }
}

/// A 401 or a 403.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    pub peer: String,
    pub path: String,
    pub status: u16,
}

/// What is known of a peer. It stays while the peer cannot be reached, as in istiod.
#[derive(Clone, Debug, Default)]
pub struct PeerView {
    /// As `namespace/name`, or the name alone, by the path of each collection that was listed.
    pub objects: BTreeMap<String, BTreeSet<String>>,
    pub last_error: Option<String>,
    /// How often the EndpointSlices were listed.
    pub lists: usize,
    wanted: BTreeSet<String>,
}

impl PeerView {
    /// Nothing resets this but a new kubeconfig.
    pub fn is_synced(&self) -> bool {
        self.wanted.iter().all(|path| self.objects.contains_key(path))
    }

    /// As `namespace/name`.
    pub fn endpoint_slices(&self) -> BTreeSet<String> {
        self.objects.get(ENDPOINT_SLICES).cloned().unwrap_or_default()
    }

    fn has_crd(&self, crd: &str) -> bool {
        self.objects.get(CRDS).is_some_and(|crds| crds.contains(crd))
    }

    fn record(&mut self, path: &str, event: Event) {
        match event {
            Event::Listed(objects) => {
                self.lists += usize::from(path == ENDPOINT_SLICES);
                self.objects.insert(path.into(), objects.iter().map(key).collect());
            }
            Event::Applied(object) => {
                self.objects.entry(path.into()).or_default().insert(key(&object));
            }
            Event::Deleted(object) => {
                self.objects.entry(path.into()).or_default().remove(&key(&object));
            }
            Event::Failed(_, error) => self.last_error = Some(format!("{path}: {error}")),
        }
    }
}

fn key(object: &Value) -> String {
    match namespace(object) {
        "" => name(object).into(),
        namespace => format!("{namespace}/{}", name(object)),
    }
}

/// Its requests end when it is dropped.
pub struct Peer {
    pub secret: String,
    pub kubeconfig: String,
    pub view: watch::Receiver<PeerView>,
    _task: JoinSet<()>,
}

pub struct Reader {
    pub id: String,
    pub control_plane: String,
    pub relay_port: Option<u16>,
    pub denials: Arc<Mutex<BTreeSet<Denial>>>,
}

impl Reader {
    pub fn start(self, secret: &str, kubeconfig: &str) -> Peer {
        let wanted = built_in(&self.control_plane).into_iter().map(|collection| collection.path).collect();
        let (sender, view) = watch::channel(PeerView { wanted, ..PeerView::default() });
        let mut task = JoinSet::new();
        task.spawn(self.read(kubeconfig.into(), sender));
        Peer { secret: secret.into(), kubeconfig: kubeconfig.into(), view, _task: task }
    }

    async fn read(self, kubeconfig: String, view: watch::Sender<PeerView>) {
        let connection = match Connection::new(&kubeconfig).await {
            Ok(connection) => match self.relay_port {
                Some(port) => connection.at(format!("https://127.0.0.1:{port}/clusters/{}", self.id)),
                None => connection,
            },
            Err(error) => return view.send_modify(|view| view.last_error = Some(error.to_string())),
        };
        let mut informers = Vec::new();
        for collection in built_in(&self.control_plane) {
            informers.push(self.follow(&connection, collection, None, &view));
        }
        for (crd, path) in CUSTOM {
            informers.push(self.follow(&connection, collection(path, None), Some(crd), &view));
        }
        join_all(informers).await;
    }

    async fn follow(
        &self,
        connection: &Connection,
        collection: Collection,
        crd: Option<&str>,
        view: &watch::Sender<PeerView>,
    ) {
        if let Some(crd) = crd {
            drop(view.subscribe().wait_for(|view| view.has_crd(crd)).await);
        }
        let tell = |event| {
            if let Event::Failed(Some(status @ (401 | 403)), _) = event {
                let denial = Denial { peer: self.id.clone(), path: collection.path.clone(), status };
                self.denials.lock().insert(denial);
            }
            view.send_modify(|view| view.record(&collection.path, event));
        };
        Informer { connection, collection: &collection, tell }.run().await;
    }
}
