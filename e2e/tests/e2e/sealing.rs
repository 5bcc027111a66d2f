//! Tokens and CA keys reach the real link agent sealed, and it writes `cacerts`.

use crate::{
    prelude::*,
    reader::{CONTROL_PLANE, Reader, probing_often},
    trust::{at_step, no_cacerts, trusting, with_issuer},
};
use mesh_e2e::{
    objects::Objects,
    pki::Pair,
    standin::istiod::{Authority, Roots},
};
use mesh_model::link_agent::secrets::SEALING_KEY_NAME;

const AB: &[&str] = &["a", "b"];

/// An istiod signs with the CA of a, and none with that of b.
#[tokio::test]
async fn no_work_holds_a_credential_and_cacerts_is_never_lost() -> Result<()> {
    let options = probing_often(AB).direct();
    options
        .run(async |sandbox| {
            // The garbage collector is what deletes a `cacerts` that the agent wrote, rightly or wrongly.
            sandbox.spokes.iter().try_for_each(|spoke| spoke.start_controller_manager())?;
            with_issuer(sandbox).await?;
            let fleet = Fleet { sandbox, mesh: sandbox.mesh(trusting()).await? };
            fleet.mesh.converged(AB).await?;
            let _istiod = Authority::start(sandbox.spoke("a")?, Roots::Fixed).await?;

            fleet.agents_take_cacerts_over().await.context("the move to Relayed")?;
            let reader = Reader::start(sandbox, "a", "b").await?;
            fleet.restarts_write_nothing(&reader).await.context("at rest")?;
            fleet.a_lost_key_is_replaced(&reader).await.context("a lost key")?;
            fleet.a_users_ca_is_left_alone().await.context("a user's CA")?;
            fleet.only_an_unused_ca_goes().await.context("the withdrawal")?;
            fleet.agents_hand_cacerts_back().await.context("the move back")
        })
        .await
}

struct Fleet<'a> {
    sandbox: &'a Sandbox,
    mesh: Mesh<'a>,
}

impl Fleet<'_> {
    fn secrets(&self, spoke: &str) -> Result<Objects> {
        Ok(self.sandbox.spoke(spoke)?.within(SECRET, CONTROL_PLANE))
    }

    /// One that was absent for a moment has another.
    async fn uid(&self, spoke: &str) -> Result<Value> {
        Ok(self.secrets(spoke)?.get("cacerts").await?["metadata"]["uid"].take())
    }

    async fn uids(&self) -> Result<[Value; 2]> {
        Ok([self.uid("a").await?, self.uid("b").await?])
    }

    async fn set_mode(&self, mode: Mode) -> Result<()> {
        self.mesh.edit(json!({"security": {"discovery": {"mode": mode}}})).await
    }

    async fn renewal_arrives(&self, spoke: &str) -> Result<()> {
        let (old, _) = self.mesh.ca_on(spoke, |_| true).await?;
        self.mesh.renew_ca(spoke).await?;
        self.mesh.ca_on(spoke, |ca| *ca != old).await.map(drop)
    }

    async fn agents_take_cacerts_over(&self) -> Result<()> {
        let Self { sandbox, mesh } = self;
        let in_the_clear = sandbox.works_with_credentials(&mesh.key).await?;
        assert_eq!(in_the_clear, ["a/cacerts", "a/peers", "b/cacerts", "b/peers"]);
        let uids = self.uids().await?;
        let exposed = [mesh.ca_on("a", |_| true).await?.0, mesh.ca_on("b", |_| true).await?.0];

        self.set_mode(Mode::Relayed).await?;
        for spoke in AB {
            mesh.ca_on(spoke, |ca| !exposed.contains(ca)).await?;
            at_step(mesh, spoke, "seal").await?;
            // The peer could read the first key, like every Secret.
            until("a key made after the move", async || {
                let settings =
                    sandbox.spoke(spoke)?.within(CONFIG_MAP, CONTROL_PLANE).get(link::AGENT).await?;
                let settings: link::AgentConfig =
                    serde_json::from_str(text(&settings["data"][link::SETTINGS_KEY]))?;
                let key = mesh.sealing_key(spoke).await?.context("no key")?;
                check!(settings.renew_key_after.is_some() && key.recipient.is_fresh(settings.renew_key_after))
            })
            .await?;
        }
        mesh.says("Revoked", "Revoked").await?;
        mesh.converged(AB).await?;
        assert_eq!(self.uids().await?, uids);
        assert_eq!(sandbox.works_with_credentials(&mesh.key).await?, [""; 0]);

        let (works, work) = (sandbox.hub.within(WORK, "a"), mesh.first_token_work().await?);
        works.annotate(&work, "leak", encode(encode(encode(sandbox.token("b").await?)))).await?;
        assert_has(&refusal(sandbox.check_no_leaks().await), "a/links");
        works.annotate(&work, "leak", Value::Null).await.map(drop)
    }

    async fn restarts_write_nothing(&self, reader: &Reader<'_>) -> Result<()> {
        let Self { sandbox, mesh } = self;
        settle(sandbox).await?;
        let (mark, secrets) = (sandbox.audit.mark()?, self.secrets("a")?.list("").await?);
        sandbox.roll_out().await?;
        reader.kill_agents().await?;
        reader.measures(r#"link_up{source="b"}"#, |up| up == 1.0).await?;
        mesh.converged(AB).await?;
        settle(sandbox).await?;
        let mut writes = sandbox.audit.writes_since(mark)?;
        writes.retain(|write| write.object_ref.resource == "manifestworks");
        ensure!(writes.is_empty(), "{writes:?}");
        check!(self.secrets("a")?.list("").await? == secrets, "the agent wrote a Secret")
    }

    async fn a_lost_key_is_replaced(&self, reader: &Reader<'_>) -> Result<()> {
        let Self { sandbox, mesh } = self;
        let (lost, uid) = (mesh.sealing_key("a").await?, self.uid("a").await?);
        self.secrets("a")?.delete(SEALING_KEY_NAME).await?;
        // Nothing else has changed, so only the new key makes the hub send the token again.
        mesh.reads("a", &["b"]).await?;
        assert!(mesh.sealing_key("a").await? != lost);
        let token = sandbox.rotate("b").await?;
        reader.uses("the next token", |used| used.token == token).await?;
        self.renewal_arrives("a").await?;
        assert_eq!(self.uid("a").await?, uid);
        reader.check_flows().await
    }

    /// The user leaves the owner reference on, by which the garbage collector would take it.
    async fn a_users_ca_is_left_alone(&self) -> Result<()> {
        let (mesh, secrets, own) = (&self.mesh, self.secrets("b")?, Pair::root("theirs")?);
        let takeover = json!({"metadata": {"labels": null}, "data": own.to_data(&own.certificate)});
        let theirs = secrets.patch("cacerts", takeover).await?;
        assert_eq!(theirs["metadata"]["ownerReferences"][0]["name"], link::SEALED_CA);
        mesh.explains_of("b", "TrustDelivered", "ForeignCACerts", "under another root").await?;
        at_step(mesh, "b", "look").await?;
        let kept = secrets.get("cacerts").await?;
        assert!(kept["data"] == theirs["data"] && kept["metadata"]["uid"] == theirs["metadata"]["uid"]);
        assert!(items(&kept["metadata"]["ownerReferences"]).is_empty());

        secrets.delete("cacerts").await?;
        mesh.ca_on("b", |ca| *ca != own).await?;
        mesh.converged(AB).await
    }

    async fn only_an_unused_ca_goes(&self) -> Result<()> {
        let Self { sandbox, mesh } = self;
        let (clusters, uid) = (sandbox.hub.all(CLUSTER), self.uid("a").await?);
        for spoke in AB {
            clusters.label(spoke, labels::TRUST, labels::DISABLED).await?;
            until("the sealed CA gone", async || self.secrets(spoke)?.gone(link::SEALED_CA).await).await?;
        }
        no_cacerts(sandbox, "b").await?;
        assert_eq!(self.uid("a").await?, uid);

        for spoke in AB {
            clusters.label(spoke, labels::TRUST, Value::Null).await?;
            mesh.says_of(spoke, "TrustDelivered", "Delivered").await?;
        }
        check!(self.uid("a").await? == uid, "the CA that stayed was not taken up in place")
    }

    async fn agents_hand_cacerts_back(&self) -> Result<()> {
        let uids = self.uids().await?;
        self.set_mode(Mode::Direct).await?;
        for spoke in AB {
            for name in [link::SEALED_CA, SEALING_KEY_NAME] {
                until("the agent's Secrets gone", async || self.secrets(spoke)?.gone(name).await).await?;
            }
            self.renewal_arrives(spoke).await?;
        }
        self.mesh.converged(AB).await?;
        check!(self.uids().await? == uids, "a cacerts was deleted")
    }
}
