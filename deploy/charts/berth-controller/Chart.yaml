apiVersion: v2
name: berth-controller
description: Schedules a hub's placements, binds them to targets, and sums up their status
version: 0.1.0
appVersion: "0.1.0"
