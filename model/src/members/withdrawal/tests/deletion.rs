use super::*;

impl Fixture {
    fn delete_mesh(&mut self) {
        self.hub.delete("MultiClusterMesh", &self.mesh_key());
    }

    fn recreate_mesh(&mut self, patch: Value) {
        let mut mesh = Value::clone(&self.hub.get("MultiClusterMesh", &self.mesh_key()).unwrap());
        mesh["status"].take();
        self.delete_mesh();
        self.hub.put("MultiClusterMesh", mesh);
        self.patch_mesh(patch);
    }

    fn is_orphaned(&self) -> bool {
        let is_marked = |account: &std::sync::Arc<crate::base::object::Entry<_>>| {
            account.meta.label(labels::ORPHANED).is_some()
        };
        !self.hub.accounts.is_empty() && self.hub.accounts.values().all(is_marked)
    }
}

#[test]
fn a_deleted_mesh_goes_after_the_delay_and_one_that_nobody_saw_go_after_the_grace() {
    for (is_witnessed, wait) in [(true, DELAY), (false, GRACE)] {
        let mut fixture = Fixture::careful(Mode::Relayed, ABCD).with_trust();
        let before = fixture.made();
        fixture.delete_mesh();
        if !is_witnessed {
            fixture.hub.deletions = Default::default();
        }
        fixture.wait(wait - 20);
        assert_eq!(fixture.made(), before);
        fixture.wait(20);
        // The stand-in agent never says whose `cacerts` it is.
        assert!(fixture.made().keys().all(|name| name.ends_with("cacerts\"")), "{:?}", fixture.made().keys());
    }
}

#[test]
fn the_roster_goes_one_grace_after_the_rest() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.delete_mesh();
    fixture.wait(DELAY);
    assert!(fixture.made().is_empty() && fixture.hub.rosters.len() == 1);
    fixture.wait(GRACE);
    assert!(fixture.hub.rosters.is_empty());
}

#[test]
fn a_terminating_mesh_is_alive() {
    let mut fixture = Fixture::careful(Mode::Direct, &["a", "b"]);
    fixture.patch_mesh(json!({"metadata": {"finalizers": ["someone"]}}));
    fixture.delete_mesh();
    fixture.add_cluster("c");
    fixture.wait(2 * GRACE);
    assert_eq!(fixture.sources_of("a"), "bc");
}

#[test]
fn only_a_bound_mesh_can_ask_to_be_orphaned_as_it_goes() {
    let orphan = json!({"spec": {"deletionPolicy": "Orphan"}});
    let cascade = json!({"metadata": {"finalizers": ["orphan"]}});
    for (is_bound, patch) in [(true, &orphan), (true, &cascade), (false, &orphan), (false, &cascade)] {
        let mut fixture = Fixture::careful(Mode::Direct, ABCD);
        if !is_bound {
            fixture.unbind();
        }
        fixture.patch_mesh(patch.clone());
        fixture.hub.remove("MultiClusterMesh", &fixture.mesh_key());
        fixture.wait(DELAY);
        assert_eq!(fixture.is_orphaned(), is_bound, "{patch}");
        assert!(fixture.hub.works.is_empty() && fixture.hub.staged.is_empty());
    }
}

#[test]
fn an_orphaned_work_goes_only_once_its_cluster_has_let_go() {
    let mut fixture = Fixture::careful(Mode::Direct, &["a", "away"]);
    fixture.patch_mesh(json!({"spec": {"deletionPolicy": "Orphan"}}));
    fixture.set_online("away", false);
    fixture.converge();
    let manifests = |fixture: &Fixture| -> Vec<Value> {
        let works = fixture.hub.keys("ManifestWork", "away").into_iter();
        works.map(|key| fixture.hub.get("ManifestWork", &key).unwrap()["spec"]["workload"].clone()).collect()
    };
    let before = manifests(&fixture);
    fixture.delete_mesh();
    fixture.wait(DELAY);
    // The marks on the objects are enough.
    fixture.hub.remove("ConfigMap", &fixture.hub.keys("ConfigMap", crate::fixture::NAMESPACE)[0]);
    fixture.wait(10 * GRACE);
    assert_eq!(manifests(&fixture), before);
    assert!(
        fixture
            .hub
            .works
            .values()
            .all(|work| !work.meta.deleting && work.view.as_ref().unwrap().orphans_all())
    );
    fixture.set_online("away", true);
    fixture.wait(GRACE);
    assert!(fixture.hub.works.is_empty() && fixture.is_orphaned());
}

#[test]
fn a_replaced_mesh_with_a_topology_starts_no_round() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.patch_mesh(json!({"spec": {"topology": {"links": [{"readers": {}, "sources": {}}]}}}));
    fixture.wait(10);
    let before = fixture.made();
    fixture.recreate_mesh(json!({}));
    fixture.wait(2 * GRACE);
    assert_eq!((fixture.made(), fixture.rounds()), (before, 0));
}

#[test]
fn a_namesake_in_another_namespace_waits_for_the_old_mesh_to_be_withdrawn() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    let before = fixture.made();
    fixture.recreate_mesh(json!({"spec": {"controlPlane": {"namespace": "elsewhere"}}}));
    fixture.wait(DELAY / 2);
    assert_eq!(fixture.made(), before);
    assert_eq!(fixture.says(ConditionType::Ready).reason, Reason::MeshReplaced);
    fixture.wait(DELAY);
    let secrets = fixture.spokes["a"].applied().filter(|object| object["kind"] == "Secret");
    assert_eq!(secrets.map(|secret| &secret["metadata"]["namespace"]).collect::<Vec<_>>(), ["elsewhere"; 3]);
}

#[test]
fn a_namesake_on_another_set_can_change_nothing_on_the_old_clusters() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    let before = fixture.made();
    fixture.unbind();
    let own = json!({"metadata": {"name": "own"}, "spec": {}});
    fixture.hub.put("ManagedClusterSet", own);
    let binding = json!({"metadata": {"namespace": "team", "name": "own"}, "spec": {"clusterSet": "own"}});
    fixture.hub.put("ManagedClusterSetBinding", binding);
    fixture.recreate_mesh(json!({"spec": {"clusterSet": "own", "operator": {}}}));
    fixture.set_mode(Mode::Relayed);
    fixture.wait(DELAY / 2);
    assert_eq!(fixture.made(), before);
    fixture.wait(DELAY);
    assert!(fixture.made().is_empty());
}

#[test]
fn a_namesake_in_another_namespace_needs_confirmation_to_end_orphaned_links() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.patch_mesh(json!({"spec": {"deletionPolicy": "Orphan"}}));
    fixture.converge();
    let before = fixture.made();
    fixture.recreate_mesh(json!({"spec": {"controlPlane": {"namespace": "elsewhere"}}}));
    fixture.wait(GRACE);
    assert_eq!(fixture.made(), before);
    assert_eq!(fixture.pending().unwrap().finding.reason, Reason::NeedsConfirmation);
}

#[test]
fn neither_replacing_nor_orphaning_the_mesh_keeps_a_cluster_from_the_admin() {
    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.leave("d");
    for _ in 0..3 {
        fixture.recreate_mesh(json!({}));
        fixture.wait(DELAY / 2);
    }
    assert!(fixture.spokes["d"].applied().count() == 0);

    let mut fixture = Fixture::careful(Mode::Direct, ABCD);
    fixture.patch_mesh(json!({"spec": {"deletionPolicy": "Orphan"}}));
    fixture.leave("d");
    fixture.set_online("d", false);
    fixture.converge();
    fixture.delete_mesh();
    fixture.wait(DELAY);
    assert!(fixture.is_orphaned() && fixture.hub.keys("ManagedServiceAccount", "d").is_empty());
    assert!(
        fixture
            .hub
            .works
            .values()
            .all(|work| work.meta.deleting && !work.view.as_ref().unwrap().orphans_all())
    );
}
