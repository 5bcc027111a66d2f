{{- if and .Values.readerRole.extraRules .Values.readerRole.existingClusterRole }}
{{- fail "set readerRole.extraRules or readerRole.existingClusterRole, not both: an existing role is never changed" }}
{{- end }}
{{- range $key, $controller := .Values.controllers }}
{{- if $controller.enabled }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "mesh.metadata" (list $ $key true) }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels:
      {{- include "mesh.selector" $key | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "mesh.selector" $key | fromYaml) (default dict $controller.podLabels) (default dict $.Values.commonLabels) | toYaml | nindent 8 }}
      {{- with $controller.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "mesh.name" $key }}
      {{- with $.Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with include "mesh.placement" (list $ $controller) }}
      {{- . | nindent 6 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "mesh.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [/{{ $key }}-controller]
          args:
            - --controllers={{ include "mesh.enabled" $ }}
            - --withdrawal-delay={{ $.Values.withdrawalDelay }}
            - --restore-grace={{ $.Values.restoreGrace }}
            - --log-level={{ $.Values.logLevel }}
            - --log-format={{ $.Values.logFormat }}
            {{- if eq $key "rbac" }}
            - --manage-crd={{ $.Values.manageCRD }}
            {{- with $.Values.readerRole.extraRules }}
            - {{ printf "--extra-reader-rules=%s" (toJson .) | quote }}
            {{- end }}
            {{- with $.Values.readerRole.existingClusterRole }}
            - {{ printf "--existing-cluster-role=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if eq $key "manifestwork" }}
            {{- with include "mesh.agentImage" $ }}
            - {{ printf "--agent-image=%s" . | quote }}
            {{- end }}
            - {{ printf "--agent-pod=%s" (include "mesh.agentPod" $) | quote }}
            {{- with $.Values.publisher }}
            - --publisher-port={{ .port }}
            {{- end }}
            {{- end }}
            {{- range $controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with $.Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            {{- toYaml $controller.resources | nindent 12 }}
          {{- with $.Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
{{- if gt (int $controller.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "mesh.metadata" (list $ $key true) }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "mesh.selector" $key | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
