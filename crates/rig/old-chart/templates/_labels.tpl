{{- define "selector" -}}
{app.kubernetes.io/name: ingress-nginx, app.kubernetes.io/instance: ingress-nginx, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{- define "labels" -}}
{{- $more := dict "app.kubernetes.io/part-of" "ingress-nginx" "app.kubernetes.io/version" "1.15.1" "helm.sh/chart" "ingress-nginx-0.0.0" }}
{{- include "selector" . | fromYaml | merge $more | toJson }}
{{- end }}
