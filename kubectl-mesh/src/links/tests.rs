use super::{render, view::Links};
use crate::members::MeshWithMembers;
use crate::samples::*;
use insta::assert_snapshot;
use serde_json::json;

fn four() -> MeshWithMembers {
    let members = [
        member("a", json!({"links": "2/2"})),
        member("b", json!({"links": "1/2", "failingLinks": [{"source": "a", "cause": "x509"}]})),
        member("c", json!({"links": "?/2"})),
        member("d", json!({"links": "0/0", "drained": true, "topology": {"readerOf": 0, "sourceOf": 1}})),
    ];
    with_members(&mesh(&[], &[]), Some(&members))
}

#[test]
fn as_a_table_for_one_cluster_and_as_a_drawing() {
    let mesh = four();
    let (all, one) = (Links::of(&mesh, None).unwrap(), Links::of(&mesh, Some("b")).unwrap());
    let pages = [render::page(&all), render::page(&one), render::dot(&all)];
    assert_snapshot!(pages.map(|page| page.text()).join("\n---\n"));
    assert_eq!(
        json!(one.links[1]),
        json!({"reader": "b", "source": "a", "state": "failing", "cause": "x509"})
    );
    assert_eq!(Links::of(&mesh, Some("c")).unwrap().failing, 0);
    assert!(Links::of(&mesh, Some("e")).is_err());
}

#[test]
fn no_link_is_called_working_while_one_is_unaccounted_for() {
    let members = [member("a", json!({"links": "1/2"})), member("b", json!({})), member("c", json!({}))];
    let mesh = with_members(&mesh(&[], &[]), Some(&members));
    let links = Links::of(&mesh, None).unwrap();
    assert_eq!((links.working, links.unknown), (0, 6));
}

#[test]
fn a_name_cannot_break_out_of_the_drawing() {
    let mesh = with_members(&mesh(&[], &[]), Some(&[member("a\\\" \u{1b}[2J\n}", json!({}))]));
    let drawing = render::dot(&Links::of(&mesh, None).unwrap()).text();
    assert_eq!(drawing.lines().nth(1), Some(r#"  "a\\\"  [2J }";"#));
}
