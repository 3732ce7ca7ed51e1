//! Who may connect.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use cytofusion_core::{Error, Result};
use pgwire::api::ConnectionManager;
use pgwire::api::auth::noop::NoopStartupHandler;
use pgwire::api::auth::sasl::SASLAuthStartupHandler;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramAuth, gen_salted_password};
use pgwire::api::auth::{AuthSource, DefaultServerParameterProvider, LoginInfo, Password};
use pgwire::error::PgWireResult;
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use pgwire::tokio::tokio_rustls::rustls::crypto::ring;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::options::ServeOptions;

pub(crate) struct Access {
    /// If the server has TLS, every client must use it.
    pub tls: Option<TlsAcceptor>,
    secret: Arc<SaltedPassword>,
    /// The password that was made up, if none was given.
    pub made_up: Option<String>,
}

/// One password, for any user name.
struct SaltedPassword {
    salt: [u8; 16],
    salted: Vec<u8>,
}

/// The login of the server's owner.
pub(crate) struct NoPassword(pub Arc<ConnectionManager>);

impl Access {
    pub fn new(options: &ServeOptions) -> Result<Self> {
        if options.password.as_ref().is_some_and(String::is_empty) {
            return Err(
                Error::usage("the password is empty").detail("put one in CYTOFUSION_PASSWORD or the --password-file")
            );
        }
        if !options.address.ip().is_loopback() && (options.password.is_none() || options.tls.is_none()) {
            return Err(Error::usage(format!(
                "other machines can reach {}, so it needs a password and TLS",
                options.address.ip()
            ))
            .detail("set CYTOFUSION_PASSWORD or --password-file, and add --tls-cert and --tls-key"));
        }
        let mut random = [[0; 16]; 2];
        getrandom::fill(random.as_flattened_mut()).map_err(Error::internal)?;
        let [salt, made_up] = random;
        let password = options.password.clone().unwrap_or_else(|| format!("{:032x}", u128::from_ne_bytes(made_up)));
        let secret = Arc::new(SaltedPassword { salt, salted: gen_salted_password(&password, &salt, SCRAM_ITERATIONS) });
        let tls = options.tls.as_ref().map(|(certificate, key)| acceptor(certificate, key)).transpose()?;
        Ok(Self { tls, secret, made_up: options.password.is_none().then_some(password) })
    }

    /// The login that checks the password.
    pub fn scram(&self, cancels: Arc<ConnectionManager>) -> SASLAuthStartupHandler<DefaultServerParameterProvider> {
        let scram = ScramAuth::new(self.secret.clone());
        SASLAuthStartupHandler::new(Arc::default()).with_scram(scram).with_connection_manager(cancels)
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is what object_store already builds")]
fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unusable = |path: &Path, cause: &dyn fmt::Display| {
        Error::cannot_read(path, cause)
            .detail("--tls-cert takes a PEM certificate chain, and --tls-key its unencrypted PEM key")
    };
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain: Vec<_> = chain.map_err(|error| unusable(certificate, &error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?;
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    let mut config = config.map_err(|error| unusable(certificate, &error))?;
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(Arc::new(config).into())
}

#[async_trait]
impl AuthSource for SaltedPassword {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<Password> {
        Ok(Password::new(Some(self.salt.into()), self.salted.clone()))
    }
}

impl fmt::Debug for SaltedPassword {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("SaltedPassword")
    }
}

impl NoopStartupHandler for NoPassword {
    fn connection_manager(&self) -> Option<Arc<ConnectionManager>> {
        Some(self.0.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn access(address: &str, password: Option<&str>) -> Result<Access> {
        Access::new(&ServeOptions {
            address: address.parse().unwrap(),
            password: password.map(String::from),
            tls: None,
            time_limit: Duration::from_secs(1),
            max_connections: 1,
            tell_password: |_| {},
            warn: |_| {},
        })
    }

    #[test]
    fn an_address_that_others_reach_needs_both_a_password_and_tls() {
        for password in [None, Some("long enough")] {
            let error = access("0.0.0.0:0", password).err().unwrap().to_string();
            assert!(error.contains("needs a password and TLS"), "{error}");
        }
    }

    #[test]
    fn a_password_is_never_empty_and_is_made_up_anew_if_none_is_given() {
        assert!(access("127.0.0.1:0", Some("")).is_err());
        assert_eq!(access("127.0.0.1:0", Some("given")).unwrap().made_up, None);
        let [first, second] = [(); 2].map(|()| access("127.0.0.1:0", None).unwrap().made_up.unwrap());
        assert!(first.len() == 32 && first != second);
    }
}
