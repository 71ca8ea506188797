{{- /* They take any field, so that no object that was written for the AWS controller loses one. */}}
{{- if or (and .Values.alb.enabled .Values.alb.installCRDs) (and .Values.aws.enabled .Values.aws.installCRDs) }}
{{- range list (list "IngressClassParams" "ingressclassparams" "Cluster") (list "TargetGroupBinding" "targetgroupbindings" "Namespaced") }}
{{- if not ($.Capabilities.APIVersions.Has (print "elbv2.k8s.aws/v1beta1/" (index . 0))) }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "narthex.metadata" (dict "root" $ "name" (print (index . 1) ".elbv2.k8s.aws") "isGlobal" true "annotations" (dict "helm.sh/resource-policy" "keep")) }}
spec:
  group: elbv2.k8s.aws
  names: {kind: {{ index . 0 }}, plural: {{ index . 1 }}}
  scope: {{ index . 2 }}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
{{- end }}
{{- end }}
