apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routesettings.narthex.io
  # Deleting it would delete every RouteSettings, and the guards that they hold.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: narthex.io
  names: {kind: RouteSettings, listKind: RouteSettingsList, plural: routesettings, singular: routesettings}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Settings that Gateway API has no field for. A rule of a route names them in an ExtensionRef filter.
          type: object
          # The API server may drop a misspelt field, which would leave a route without its guards.
          required: [spec]
          properties:
            spec:
              type: object
              required: [settings]
              properties:
                settings:
                  description: Annotations of ingress-nginx and of narthex, without their prefix. Quote numbers, true and false.
                  type: object
                  additionalProperties: {type: string}
