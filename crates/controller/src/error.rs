//! Why a controller cannot start.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "found no cluster. Pass --kubeconfig, or try `narthex demo` or `narthex serve -f FILE`, which need none"
    )]
    NoCluster(#[source] kube::config::KubeconfigError),
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("the kubeconfig's certificate-authority is not valid PEM")]
    Authority(#[source] rustls::pki_types::pem::Error),
    #[error("{0} is no proxy's URL. Write it as http://HOST:PORT, or with https or socks5")]
    Proxy(&'static str),
    #[error("cannot make a client for the cluster")]
    Client(#[from] kube::Error),
    #[error("cannot listen on the address given as --validating-webhook")]
    Webhook(#[source] std::io::Error),
}
