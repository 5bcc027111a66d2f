//! A reader that acts as client-go does always ends with the source's state.

use super::{Body, Replica, object, scope};
use fastrand::Rng;
use mesh_common::watch::Sink;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const NAMESPACES: [&str; 3] = ["a", "b", "c"];

struct World {
    random: Rng,
    pods: BTreeMap<String, Value>,
    /// Each change, and whether it is a deletion. Its place in the list is its version.
    changes: Vec<(Value, bool)>,
    shared: &'static [&'static str],
    /// Each with the number of changes that it has seen.
    replicas: Vec<(Replica, usize)>,
    reader: Reader,
}

#[derive(Default)]
struct Reader {
    addresses: BTreeMap<String, Value>,
    version: Option<String>,
    /// With the replica that serves it.
    watch: Option<(usize, Body)>,
    lists: usize,
}

fn key(pod: &Value) -> String {
    format!("{}/{}", pod["metadata"]["namespace"], pod["metadata"]["name"])
}

impl World {
    fn new(seed: u64) -> Self {
        let (pods, changes, replicas, reader) = Default::default();
        let mut world =
            Self { random: Rng::with_seed(seed), pods, changes, shared: &NAMESPACES, replicas, reader };
        for index in 0..2 {
            world.replicas.push((Replica::new("pods", None), 0));
            (0..5).for_each(|_| world.change());
            world.list(index);
        }
        world.catch_up(0, usize::MAX);
        world
    }

    /// There are few names and addresses, so earlier states come back.
    fn change(&mut self) {
        let (random, version) = (&mut self.random, self.changes.len() as u64 + 1);
        let rest = json!({"metadata": {"annotations": {"hidden": version}}, "status": {"podIP": random.u8(..3).to_string()}});
        let pod = object(NAMESPACES[random.usize(..3)], &random.u8(..3).to_string(), version, rest);
        let is_deleted = self.pods.remove(&key(&pod)).is_some() && random.bool();
        self.pods.extend((!is_deleted).then(|| (key(&pod), pod.clone())));
        self.changes.push((pod, is_deleted));
    }

    fn list(&mut self, index: usize) {
        let (replica, seen) = &mut self.replicas[index];
        (replica.scope, *seen) = (scope(Some(self.shared)), self.changes.len());
        replica.list(self.pods.values(), *seen as u64);
    }

    fn catch_up(&mut self, index: usize, at_most: usize) {
        let (replica, seen) = &mut self.replicas[index];
        for (pod, is_deleted) in self.changes.iter().skip(*seen).take(at_most) {
            replica.sink().change(&pod.to_string(), *is_deleted).unwrap();
            *seen += 1;
        }
    }

    fn restart(&mut self, index: usize) {
        self.reader.watch.take_if(|(serving, _)| *serving == index);
        self.replicas[index].0 = Replica::new("pods", None);
        self.list(index);
    }

    async fn read(&mut self, millis: u64) {
        let (index, reader) = (self.random.usize(..2), &mut self.reader);
        let replica = &self.replicas[index].0;
        if reader.version.is_none() {
            let list = replica.ask("/api/v1/pods").unwrap().read_for(1000).await.remove(0);
            reader.addresses = list["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|pod| (key(pod), pod["status"].clone()))
                .collect();
            reader.version = list["metadata"]["resourceVersion"].as_str().map(Into::into);
            reader.lists += 1;
        }
        let uri = format!(
            "/api/v1/pods?watch=true&allowWatchBookmarks=true&resourceVersion={}",
            reader.version.as_ref().unwrap()
        );
        let (_, body) = reader.watch.get_or_insert_with(|| (index, replica.ask(&uri).unwrap()));
        for event in body.read_for(millis).await {
            let pod = &event["object"];
            reader.version = pod["metadata"]["resourceVersion"].as_str().map(Into::into);
            match event["type"].as_str().unwrap() {
                "ADDED" => assert!(reader.addresses.insert(key(pod), pod["status"].clone()).is_none()),
                "MODIFIED" => assert!(reader.addresses.insert(key(pod), pod["status"].clone()).is_some()),
                "DELETED" => assert!(reader.addresses.remove(&key(pod)).is_some()),
                _ => {}
            }
        }
        reader.watch.take_if(|(_, body)| body.has_ended);
    }

    async fn take_a_healthy_step(&mut self) {
        let (index, count) = (self.random.usize(..2), self.random.usize(..6));
        match self.random.u8(..8) {
            0 | 1 => (0..count).for_each(|_| self.change()),
            2 | 3 => self.catch_up(index, count),
            4 => self.replicas[index].0.collection.add_bookmark(),
            5 => self.reader.watch = None,
            _ => self.read(10).await,
        }
    }

    async fn take_a_rough_step(&mut self) {
        let index = self.random.usize(..2);
        match self.random.u8(..4) {
            0 => self.restart(index),
            1 => {
                self.shared = &NAMESPACES[..self.random.usize(1..=3)];
                self.list(index);
            }
            // The reader falls out of the log.
            2 => {
                (0..700).for_each(|_| self.change());
                self.catch_up(index, usize::MAX);
            }
            // The source is rebuilt, and counts its versions from the start.
            _ => {
                (self.pods, self.changes) = Default::default();
                (0..self.random.usize(..40)).for_each(|_| self.change());
                (0..2).for_each(|index| self.list(index));
            }
        }
    }

    async fn assert_converges(&mut self, seed: u64) {
        (0..2).for_each(|index| self.catch_up(index, usize::MAX));
        for _ in 0..3 {
            self.read(5000).await;
        }
        let shared = self
            .pods
            .iter()
            .filter(|(_, pod)| self.shared.iter().any(|name| pod["metadata"]["namespace"] == *name));
        let expected: BTreeMap<_, _> =
            shared.map(|(key, pod)| (key.clone(), pod["status"].clone())).collect();
        assert_eq!(self.reader.addresses, expected, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_moves_between_healthy_replicas_lists_once() {
    for seed in 0..40 {
        let mut world = World::new(seed);
        for _ in 0..150 {
            world.take_a_healthy_step().await;
        }
        world.assert_converges(seed).await;
        assert_eq!(world.reader.lists, 1, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_converges_through_restarts_rebuilds_and_changes_of_share() {
    let mut lists = 0;
    for seed in 0..40 {
        let mut world = World::new(seed);
        for step in 1..100 {
            if step % 20 == 0 { world.take_a_rough_step().await } else { world.take_a_healthy_step().await }
        }
        // The other replica hears of the last change of share too.
        for index in 0..2 {
            if world.replicas[index].0.scope.config != scope(Some(world.shared)).config {
                world.list(index);
            }
        }
        world.assert_converges(seed).await;
        lists += world.reader.lists;
    }
    assert!(lists > 80, "the steps are too gentle");
}
