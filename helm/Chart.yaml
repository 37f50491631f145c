apiVersion: v2
name: motewatch
description: Finds tiny moving objects in camera video. Agents, the aggregator, Redis, studies and monitoring.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
