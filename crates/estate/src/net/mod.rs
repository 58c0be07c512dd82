//! The one way out to the network: a request limit, credentials and retries.
//!
//! Callers build every address from a configured endpoint. Redirects are not followed, so
//! credentials reach no other host.

mod message;
mod retry;

use std::error::Error as _;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{Method, StatusCode};
use lakewarden_store::parallel::CORES;
use object_store::azure::{AzureAuthorizer, AzureCredential};
use object_store::client::HttpRequestBody;
use reqwest::Client;
use tokio::runtime::{self, Runtime};
use tokio::sync::Semaphore;

use crate::sign_in::Tokens;
use crate::{Audience, Error, Settings};
pub use message::{Reply, Request, join};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// For one request. More than one, since a renewal can be another request's and nearly spent.
const MAX_RENEWALS: u32 = 3;

pub enum Auth {
    Bearer(Audience),
    AccountKey { account: String, key: AzureCredential },
    Signature(Vec<(String, String)>),
}

#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("could not sign in: {0}")]
    SignIn(String),
    #[error("the request could not be built: {0}")]
    Malformed(String),
    /// The request was never sent.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have been carried out.
    #[error("{0}")]
    Lost(String),
}

pub struct Network {
    runtime: Runtime,
    transport: Arc<Transport>,
    permits: Semaphore,
    pub tokens: Tokens,
    pub max_requests: usize,
}

impl Network {
    pub fn new(settings: &Settings) -> crate::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(CORES.div_ceil(2).min(8))
            .thread_name("network")
            .enable_all()
            .build()
            .map_err(|error| Error::Failed(format!("could not start networking: {error}")))?;
        let transport = Arc::new(Transport::default());
        Ok(Self {
            runtime,
            tokens: Tokens::new(settings, transport.clone()),
            transport,
            permits: Semaphore::new(settings.max_requests),
            max_requests: settings.max_requests,
        })
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Runs the pieces of work together, and returns their results in order.
    pub async fn all<T>(&self, work: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
        let numbered =
            work.into_iter().enumerate().map(|(index, work)| async move { (index, work.await) });
        let mut results: Vec<_> =
            stream::iter(numbered).buffer_unordered(self.max_requests).collect().await;
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    pub async fn send(&self, request: &Request, auth: &Auth) -> Result<Reply, NetError> {
        retry::with_retries(request, || self.attempt(request, auth)).await
    }

    async fn attempt(&self, request: &Request, auth: &Auth) -> Result<Reply, NetError> {
        // Taken before the token, which could otherwise expire in the queue.
        let _permit = self.permits.acquire().await;
        let mut prepared = prepare(request)?;
        match auth {
            Auth::Bearer(audience) => return self.attempt_with_token(request, *audience).await,
            Auth::AccountKey { account, key } => sign(&mut prepared, account, key)?,
            Auth::Signature(pairs) => {
                for (name, value) in pairs {
                    message::append_query(prepared.url_mut(), name, value);
                }
            }
        }
        self.transport.execute(prepared).await
    }

    async fn attempt_with_token(
        &self,
        request: &Request,
        audience: Audience,
    ) -> Result<Reply, NetError> {
        let mut token = self.tokens.get(audience, None).await.map_err(NetError::SignIn)?;
        let mut renewals = 0;
        loop {
            let mut prepared = prepare(request)?;
            prepared.headers_mut().insert(http::header::AUTHORIZATION, token.clone());
            let reply = self.transport.execute(prepared).await?;
            if reply.status != StatusCode::UNAUTHORIZED || renewals == MAX_RENEWALS {
                return Ok(reply);
            }
            let renewed =
                self.tokens.get(audience, Some(&token)).await.map_err(NetError::SignIn)?;
            if renewed == token {
                return Ok(reply);
            }
            (token, renewals) = (renewed, renewals + 1);
        }
    }
}

fn prepare(request: &Request) -> Result<reqwest::Request, NetError> {
    let mut prepared = reqwest::Request::new(request.method.clone(), request.url.clone());
    for (name, value) in &request.headers {
        let wrong = |_| NetError::Malformed(format!("its {name} header is not plain text"));
        prepared.headers_mut().insert(*name, value.parse().map_err(wrong)?);
    }
    if matches!(request.method, Method::PUT | Method::POST | Method::PATCH) {
        prepared.headers_mut().insert(http::header::CONTENT_LENGTH, request.body.len().into());
        *prepared.body_mut() = Some(request.body.clone().into());
    }
    Ok(prepared)
}

/// Shared Key signs the address and headers, but not the body.
fn sign(
    request: &mut reqwest::Request,
    account: &str,
    key: &AzureCredential,
) -> Result<(), NetError> {
    let mut copy = http::Request::builder()
        .method(request.method())
        .uri(request.url().as_str())
        .body(HttpRequestBody::empty())
        .map_err(|error| NetError::Malformed(error.to_string()))?;
    std::mem::swap(copy.headers_mut(), request.headers_mut());
    AzureAuthorizer::new(key, account).authorize(&mut copy);
    std::mem::swap(copy.headers_mut(), request.headers_mut());
    Ok(())
}

/// HTTP clients, each built when first needed.
#[derive(Default)]
pub struct Transport {
    secure: OnceLock<reqwest::Result<Client>>,
    /// For endpoints on or beside this machine. A proxy would see their credentials.
    plain: OnceLock<reqwest::Result<Client>>,
}

impl Transport {
    /// For sign-in, which happens in the turn of the request that needs it.
    pub async fn send(&self, request: &Request) -> Result<Reply, NetError> {
        retry::with_retries(request, || async { self.execute(prepare(request)?).await }).await
    }

    async fn execute(&self, request: reqwest::Request) -> Result<Reply, NetError> {
        let host = request.url().authority().to_owned();
        let client = self.client(request.url().scheme() == "https")?;
        let exchange = async {
            let mut response = client.execute(request).await?;
            let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
            Ok(Reply { status, headers, body: response.bytes().await? })
        };
        // The innermost cause is the useful one, and unlike the outermost it holds no address.
        exchange.await.map_err(|error: reqwest::Error| {
            let error = error.without_url();
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            let cause = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
            if error.is_connect() {
                NetError::Unreachable(format!("{host} cannot be reached: {cause}"))
            } else {
                NetError::Lost(format!("{host} did not answer: {cause}"))
            }
        })
    }

    fn client(&self, secure: bool) -> Result<&Client, NetError> {
        let builder = || {
            Client::builder()
                .user_agent(concat!("lakewarden/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .http1_only()
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(SILENCE_TIMEOUT)
        };
        let client = if secure {
            self.secure.get_or_init(|| builder().build())
        } else {
            self.plain.get_or_init(|| builder().no_proxy().tls_built_in_root_certs(false).build())
        };
        client.as_ref().map_err(|error| NetError::Malformed(error.to_string()))
    }
}
