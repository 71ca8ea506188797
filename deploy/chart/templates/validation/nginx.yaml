{{- /* Values that would keep ingress-nginx's image, or that need something in it. All are named at once. */}}
{{- $c := .Values.controller }}
{{- if $c.enabled }}
{{- $problems := list }}

{{- $image := $c.image }}
{{- $isMoved := include "narthex.isMoved" . }}
{{- $key := empty $image.repository | ternary "image" "repository" }}
{{- $repository := get $image $key | toString }}
{{- if or (regexMatch "ingress-nginx/controller|nginx-ingress-controller" $repository) (and $isMoved (not (contains "narthex" (base $repository)))) }}
{{- $problems = append $problems (printf "controller.image.%s is %s, which is not narthex's image. Remove it, or name an image that is called narthex" $key $repository) }}
{{- end }}
{{- if and (not $image.repository) (has (include "narthex.registry" .) (list "registry.k8s.io" "k8s.gcr.io")) }}
{{- $problems = append $problems (printf "%s does not have narthex's image. Set controller.image.registry to one that does" (include "narthex.registry" .)) }}
{{- end }}
{{- if and $isMoved (regexMatch `^v(1\.[0-9]+|0\.[2-5][0-9])\.[0-9]+` (toString $image.tag)) }}
{{- $problems = append $problems (printf "controller.image.tag is %s, a version of ingress-nginx. Remove it, and controller.image.digest too" $image.tag) }}
{{- else if and $isMoved $image.digest (not $image.tag) }}
{{- $problems = append $problems "controller.image.digest may be ingress-nginx's. Remove it, or if it is narthex's, set controller.image.tag beside it" }}
{{- end }}
{{- if $image.chroot }}
{{- $problems = append $problems "controller.image.chroot asks for an image of ingress-nginx. Remove it: narthex's has no nginx to confine" }}
{{- end }}

{{- if ($c.customTemplate).configMapName }}
{{- $problems = append $problems "controller.customTemplate needs nginx. Say the same with controller.config or annotations, and remove it" }}
{{- end }}
{{- range $c.extraModules }}
{{- if ne (toString .name) "opentelemetry" }}
{{- $problems = append $problems (printf "controller.extraModules has %v, and narthex loads no modules. Remove it" .name) }}
{{- end }}
{{- end }}
{{- if $c.maxmindLicenseKey }}
{{- $problems = append $problems "controller.maxmindLicenseKey has no effect, as narthex downloads no databases. Mount them at /etc/ingress-controller/geoip, and remove it" }}
{{- end }}
{{- if .Values.dhParam }}
{{- $problems = append $problems "dhParam has no effect, as narthex has no DHE ciphers. Remove it if your clients can use ECDHE" }}
{{- end }}
{{- if and (.Values.podSecurityPolicy).enabled (semverCompare "<1.25.0-0" .Capabilities.KubeVersion.Version) }}
{{- $problems = append $problems "podSecurityPolicy.enabled makes no policy here. Bind one of your own to the service account, and remove it" }}
{{- end }}
{{- range $c.extraVolumeMounts }}
{{- if and (regexMatch "^/(etc|usr/local)/(nginx|modsecurity)(/|$)" (toString .mountPath)) (not (include "narthex.hasRules" .)) }}
{{- $problems = append $problems (printf "controller.extraVolumeMounts has %s, which only nginx reads. Say the same with controller.config or annotations, and remove it" .mountPath) }}
{{- end }}
{{- end }}

{{- $probe := "Use httpGet with path /healthz and port 10254" }}
{{- range list
  (list "lifecycle.preStop" ($c.lifecycle).preStop "Remove it, and set controller.shutdownGracePeriodSeconds for a pause")
  (list "lifecycle.postStart" ($c.lifecycle).postStart "Move it to controller.extraInitContainers")
  (list "startupProbe" $c.startupProbe $probe)
  (list "livenessProbe" $c.livenessProbe $probe)
  (list "readinessProbe" $c.readinessProbe $probe)
}}
{{- $program := ((index . 1).exec).command | default list | first }}
{{- if and $program (not (has $program (list "/wait-shutdown" "/narthex"))) }}
{{- $problems = append $problems (printf "controller.%s runs %s, and narthex's image has neither that nor any shell. %s" (first .) $program (last .)) }}
{{- end }}
{{- end }}

{{- with $problems }}
{{- fail (print "narthex cannot honour these values:\n- " (join "\n- " .)) }}
{{- end }}
{{- end }}
