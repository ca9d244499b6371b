// Sinkworker runs Kafka Connect sink pipelines. For a build with classes of your
// own, copy this file and pass options to [cli.Main].
package main

import "github.com/sinkworker/sinkworker/cmd/sinkworker/cli"

func main() { cli.Main() }
