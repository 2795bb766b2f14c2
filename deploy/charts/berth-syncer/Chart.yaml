apiVersion: v2
name: berth-syncer
description: Reports a member cluster to berth's hub, and runs on it what the hub places there
version: 0.1.0
appVersion: "0.1.0"
