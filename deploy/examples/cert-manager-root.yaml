# A root for the mesh, made by cert-manager on the hub. Apply minimal.yaml first, for the namespace.
# In production, prefer an issuer whose key is not stored on the hub.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: team
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: mesh-root
  namespace: team
spec:
  isCA: true
  commonName: Mesh Root CA
  secretName: mesh-root
  duration: 87600h
  # A renewal with a new key would be another root, and every CA from it would be held back.
  privateKey:
    rotationPolicy: Never
  issuerRef:
    name: self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: mesh-root
  namespace: team
spec:
  ca:
    secretName: mesh-root
