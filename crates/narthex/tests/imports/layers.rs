//! The top-level modules of each crate, from the top down.
//!
//! A line is a layer. A module imports only from the lines below its own, so modules that share a
//! line know nothing of each other. `lib.rs` or `main.rs` stands above them all.

pub(crate) const LAYERS: &[(&str, &str)] = &[
    (
        "aws",
        "
        plan
        run
        aws leftovers targets
        diff
        desired metrics
        cluster
        resources
        metadata
        diagnosis naming options quic
        throttle
        ",
    ),
    (
        "compile",
        "
        conversion
        compiler
        observed
        compiled
        dialects
        nginx_routes
        nginx_lang
        shared
        keys
        manifests
        options
        objects
        incremental
        report status
        ",
    ),
    (
        "controller",
        "
        pods
        controller reader
        rbac
        peer_key webhook zone
        sync
        leader
        events fetch gateway_watches
        leader_input state
        watch
        replica
        client
        address error listener metrics options scope
        lean
        ",
    ),
    (
        "model",
        "
        explain
        router
        observed
        routes
        connection
        health
        tls
        message pattern diagnosis failure
        provenance
        field object
        digest name
        ",
    ),
    (
        "narthex",
        "
        cli
        commands
        serving fleet
        admin
        overview
        check convert explain
        replay
        input
        flags
        state output logging rule_files
        ",
    ),
    (
        "proxy",
        "
        runtime
        downstream
        request
        diagnose
        upstream
        cache guards replicas
        telemetry
        body
        protocol
        io
        snapshot error
        ",
    ),
    (
        "rig",
        "
        bench grpc_pod load node pod soak
        cluster
        client process shell
        ",
    ),
    (
        "waf",
        "
        advice
        transaction
        library
        parse rule_set
        block body
        store
        rule
        settings
        pattern transform
        byte_set
        ",
    ),
];
