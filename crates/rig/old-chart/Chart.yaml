apiVersion: v2
name: ingress-nginx
description: Stands in for ingress-nginx's chart 4.15, with its names, rights and pod spec, for the values that the tests give it
version: 0.0.0
appVersion: 1.15.1
